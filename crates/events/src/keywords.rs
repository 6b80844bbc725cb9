//! The English words for garments.

/// Each category, and its keywords with commas between them.
const GARMENTS: [(&str, &str); 12] = [
    (
        "tops",
        "top,shirt,tshirt,tee,blouse,polo,tank,cami,camisole,tunic,bodysuit,jumper,sweater,sweatshirt,hoodie,pullover,\
         cardigan,knitwear,turtleneck,vest",
    ),
    ("bottoms", "bottoms,trouser,pant,jean,chino,shorts,skirt,skort,legging,jogger,sweatpants,culottes,bermuda,slacks"),
    ("dresses", "dress,gown,sundress,jumpsuit,playsuit,romper,dungarees,overalls,kaftan"),
    (
        "outerwear",
        "outerwear,jacket,coat,blazer,parka,trench,anorak,raincoat,overcoat,gilet,waistcoat,windbreaker,poncho,cape",
    ),
    ("suits", "suit,tuxedo,tracksuit"),
    (
        "shoes",
        "shoe,footwear,boot,bootie,sneaker,trainer,sandal,heel,pumps,loafer,mule,clog,espadrille,slipper,flats,brogue,\
         moccasin,plimsoll,high tops,low tops,hi tops,flip flop,slides",
    ),
    ("bags", "bag,handbag,tote,clutch,backpack,rucksack,satchel,purse,wallet,pouch,briefcase"),
    (
        "jewellery",
        "jewellery,jewelry,necklace,pendant,choker,earring,bracelet,bangle,ring,brooch,anklet,watch,cufflink",
    ),
    (
        "accessories",
        "belt,scarf,scarves,shawl,hat,cap,beanie,beret,glove,mitten,sunglasses,tie,necktie,headband,sock,tights,umbrella",
    ),
    (
        "swimwear",
        "swimwear,swimsuit,bikini,bikini top,bikini bottom,swim shorts,swim trunks,swim top,bathing suit,swim suit",
    ),
    ("underwear", "underwear,lingerie,bra,bralette,briefs,boxers,boxer shorts,knickers,panties,thong"),
    ("nightwear", "nightwear,sleepwear,pyjama,pajama,nightdress,nightgown,robe,dressing gown"),
];

/// The runs of letters and digits in `text`, in lower case.
pub fn words(text: &str) -> Vec<String> {
    text.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}

/// The category of the garment that a product's name describes.
///
/// The name is split into phrases at punctuation and at "with", "in" and "for". The first phrase that has a keyword
/// decides, and in it the last keyword. So "shirt dress" and "dress with belt" are both dresses.
pub fn garment(name: &str) -> Option<&'static str> {
    for part in name.split(" - ").flat_map(|part| part.split([',', '|', '–', '('])) {
        let words = words(part);
        let mut phrases = words.split(|word| matches!(word.as_str(), "with" | "in" | "for"));
        if let Some(category) = phrases.find_map(last_garment) {
            return Some(category);
        }
    }
    None
}

fn last_garment(phrase: &[String]) -> Option<&'static str> {
    for end in (1..=phrase.len()).rev() {
        // Two words before one, so that "bikini top" wins over "top".
        for start in end.saturating_sub(2)..end {
            if let Some(category) = category_of(&phrase[start..end].join(" ")) {
                return Some(category);
            }
        }
    }
    None
}

/// The category that has `term` as a keyword, in the singular or the plural.
fn category_of(term: &str) -> Option<&'static str> {
    let is_term = |keyword: &str| matches!(term.strip_prefix(keyword), Some("" | "s" | "es"));
    let (category, _) = GARMENTS.iter().find(|(_, keywords)| keywords.split(',').any(is_term))?;
    Some(category)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_head_of_a_name_says_what_it_is() {
        for (name, expected) in [
            ("Belted Shirt Dress", Some("dresses")),
            ("Dress shirt", Some("tops")),
            ("Midi dress with belt", Some("dresses")),
            ("Canvas High Tops", Some("shoes")),
            ("Short-sleeved T-Shirt - Boot print", Some("tops")),
            ("Ribbed bikini top", Some("swimwear")),
            ("Bootcut jeans", Some("bottoms")),
            ("Made in Italy loafers", Some("shoes")),
            ("Scented candle", None),
        ] {
            assert_eq!(garment(name), expected, "{name}");
        }
    }
}
