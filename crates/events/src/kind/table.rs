//! The one table of kinds: what goes together, and what makes a whole look.
//!
//! Two kinds go together if their roles differ, they do not cover the same half of the body, they share an occasion,
//! and it is not the case that one is for heat and the other for cold.

use Role::*;
use Weather::*;

/// The part that an item plays in a look. A look has at most one of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Top,
    Bottom,
    Dress,
    Suit,
    Outer,
    Shoes,
    Slippers,
    Bag,
    Wallet,
    Jewellery,
    Hat,
    Scarf,
    Gloves,
    Belt,
    Tie,
    Glasses,
    Hosiery,
    Umbrella,
    SwimTop,
    SwimBottom,
    Swimsuit,
    Bra,
    Briefs,
    NightTop,
    NightBottom,
    NightSet,
    Robe,
    NotWorn,
}

/// The everyday ones first.
pub const WHOLE_LOOKS: [&[Role]; 8] = [
    &[Top, Bottom, Shoes],
    &[Dress, Shoes],
    &[Suit, Top, Shoes],
    &[SwimTop, SwimBottom],
    &[Swimsuit],
    &[Bra, Briefs],
    &[NightTop, NightBottom],
    &[NightSet],
];

const UPPER: u8 = 1;
const LOWER: u8 = 2;

pub struct RoleRow {
    pub category: &'static str,
    pub covers: u8,
    pub share: f32,
}

impl Role {
    pub(super) fn row(self) -> RoleRow {
        let (category, covers, share) = match self {
            Top => ("tops", UPPER, 0.7),
            Bottom => ("bottoms", LOWER, 0.7),
            Dress => ("dresses", UPPER | LOWER, 0.35),
            Suit => ("suits", LOWER, 0.1),
            Outer => ("outerwear", 0, 0.3),
            Shoes => ("shoes", 0, 0.7),
            Slippers => ("shoes", 0, 0.3),
            Bag => ("bags", 0, 0.45),
            Wallet => ("bags", 0, 0.01),
            Jewellery => ("jewellery", 0, 0.4),
            Hat => ("accessories", 0, 0.07),
            Scarf => ("accessories", 0, 0.05),
            Gloves => ("accessories", 0, 0.02),
            Belt => ("accessories", 0, 0.07),
            Tie => ("accessories", 0, 0.01),
            Glasses => ("accessories", 0, 0.08),
            Hosiery => ("accessories", 0, 0.03),
            Umbrella => ("accessories", 0, 0.005),
            SwimTop => ("swimwear", UPPER, 0.9),
            SwimBottom => ("swimwear", LOWER, 0.9),
            Swimsuit => ("swimwear", UPPER | LOWER, 0.3),
            Bra => ("underwear", UPPER, 0.9),
            Briefs => ("underwear", LOWER, 0.9),
            NightTop => ("nightwear", UPPER, 0.9),
            NightBottom => ("nightwear", LOWER, 0.9),
            NightSet => ("nightwear", UPPER | LOWER, 0.5),
            Robe => ("nightwear", 0, 0.35),
            NotWorn => ("other", 0, 0.0),
        };
        RoleRow { category, covers, share }
    }
}

pub const DAY: u8 = 1;
const BEACH: u8 = 2;
const BED: u8 = 4;
const UNDER: u8 = 8;
const ALWAYS: u8 = DAY | BEACH | BED | UNDER;

#[derive(Clone, Copy, PartialEq)]
pub enum Weather {
    Any,
    Hot,
    Cold,
}

pub struct KindRow {
    pub name: &'static str,
    pub role: Role,
    pub occasions: u8,
    pub weather: Weather,
    /// With commas between them, as the examples are. Changing one changes the categories that imports give.
    pub keywords: &'static str,
    pub examples: &'static str,
}

const fn kind(
    name: &'static str,
    role: Role,
    occasions: u8,
    weather: Weather,
    keywords: &'static str,
    examples: &'static str,
) -> KindRow {
    KindRow { name, role, occasions, weather, keywords, examples }
}

const OTHER_GOODS: &str = "candle,mug,vase,cushion,blanket,towel,bed linen,rug,lamp,furniture,tableware,poster,book,\
    notebook,gift card,perfume,cosmetics,skin cream,soap,shoe polish,toy,soft toy,feeding bottle,water bottle,pacifier,\
    breast pump,stroller,car seat,thermometer,phone case,headphones,electronic device,yoga mat,ball,food,plant,\
    laundry bag,hanger";

#[rustfmt::skip]
pub const KINDS: &[KindRow] = &[
    kind("top", Top, DAY, Any, "top,tunic", "crop top,long-sleeved top"),
    kind("t-shirt", Top, DAY | BED, Any, "tshirt,t shirt,tee", ""),
    kind("tank top", Top, DAY | BED, Any, "tank,cami,camisole", "strappy top"),
    kind("shirt", Top, DAY, Any, "shirt", "button-up shirt,short-sleeved shirt"),
    kind("blouse", Top, DAY, Any, "blouse", ""),
    kind("polo shirt", Top, DAY, Any, "polo", ""),
    kind("bodysuit", Top, DAY, Any, "bodysuit", ""),
    kind("sweater", Top, DAY, Any, "jumper,sweater,pullover,knitwear", ""),
    kind("turtleneck", Top, DAY, Cold, "turtleneck", ""),
    kind("sweater vest", Top, DAY, Any, "vest", ""),
    kind("cardigan", Top, DAY, Any, "cardigan", ""),
    kind("sweatshirt", Top, DAY, Any, "sweatshirt,hoodie", "hoodie,zip hoodie"),
    kind("trousers", Bottom, DAY, Any, "bottoms,trouser,pant,chino,culottes,slacks", "pants,cargo pants,wide-leg trousers"),
    kind("jeans", Bottom, DAY, Any, "jean", ""),
    kind("joggers", Bottom, DAY, Any, "jogger,sweatpants", "sweatpants"),
    kind("leggings", Bottom, DAY, Any, "legging", ""),
    kind("shorts", Bottom, DAY, Hot, "shorts,bermuda", "sports shorts,denim shorts,chino shorts,sweat shorts"),
    kind("skirt", Bottom, DAY, Any, "skirt,skort", "mini skirt,long skirt"),
    kind("dress", Dress, DAY, Any, "dress,gown,sundress,kaftan", "mini dress,midi dress,long dress,shirt dress,slip dress,knitted dress"),
    kind("jumpsuit", Dress, DAY, Any, "jumpsuit,playsuit,romper,dungarees,overalls", "playsuit,dungarees"),
    kind("suit", Suit, DAY, Any, "suit,tuxedo", ""),
    kind("tracksuit", Suit, DAY, Any, "tracksuit", ""),
    kind("jacket", Outer, DAY, Any, "outerwear,jacket,anorak,windbreaker", "denim jacket,leather jacket,bomber jacket,overshirt"),
    kind("blazer", Outer, DAY, Any, "blazer", ""),
    kind("waistcoat", Outer, DAY, Any, "waistcoat,gilet", ""),
    kind("trench coat", Outer, DAY, Any, "trench,raincoat", ""),
    kind("coat", Outer, DAY, Cold, "coat,parka,overcoat", "parka"),
    kind("puffer jacket", Outer, DAY, Cold, "", "puffer coat,puffer vest"),
    kind("poncho", Outer, DAY, Any, "poncho,cape", ""),
    kind("shoes", Shoes, DAY, Any, "shoe,footwear,loafer,flats,brogue,moccasin,mule,clog", "loafers,ballet flats"),
    kind("heels", Shoes, DAY, Any, "heel,pumps", "high-heeled shoes"),
    kind("trainers", Shoes, DAY, Any, "sneaker,trainer,plimsoll,high tops,low tops,hi tops", "sneakers"),
    kind("ankle boots", Shoes, DAY, Any, "bootie", ""),
    kind("boots", Shoes, DAY, Cold, "boot", "knee-high boots"),
    kind("sandals", Shoes, DAY | BEACH, Hot, "sandal,espadrille,flip flop,slides", "heeled sandals,flip flops"),
    kind("slippers", Slippers, BED | UNDER, Any, "slipper", ""),
    kind("handbag", Bag, DAY, Any, "bag,handbag,satchel,purse,briefcase", "shoulder bag,crossbody bag,belt bag"),
    kind("tote bag", Bag, DAY | BEACH, Any, "tote", "shopper,duffel bag"),
    kind("clutch", Bag, DAY, Any, "clutch", ""),
    kind("backpack", Bag, DAY, Any, "backpack,rucksack", ""),
    kind("wallet", Wallet, DAY, Any, "wallet,pouch", "card holder,coin purse,cosmetic bag"),
    kind("earrings", Jewellery, ALWAYS, Any, "earring", "hoop earrings"),
    kind("necklace", Jewellery, ALWAYS, Any, "necklace,pendant,choker,jewellery,jewelry", ""),
    kind("bracelet", Jewellery, ALWAYS, Any, "bracelet,bangle,anklet", ""),
    kind("ring", Jewellery, ALWAYS, Any, "ring", ""),
    kind("brooch", Jewellery, DAY, Any, "brooch,cufflink", ""),
    kind("watch", Jewellery, DAY, Any, "watch", "wristwatch"),
    kind("hat", Hat, DAY | BEACH, Any, "hat,beret", "bucket hat"),
    kind("sun hat", Hat, DAY | BEACH, Hot, "", "straw hat"),
    kind("cap", Hat, DAY | BEACH, Any, "cap", "baseball cap"),
    kind("beanie", Hat, DAY, Cold, "beanie", ""),
    kind("headband", Hat, DAY | BEACH, Any, "headband", "hair clip,scrunchie"),
    kind("scarf", Scarf, DAY, Cold, "scarf,scarves,shawl", ""),
    kind("neckerchief", Scarf, DAY, Any, "", "silk scarf,bandana"),
    kind("gloves", Gloves, DAY, Cold, "glove,mitten", ""),
    kind("belt", Belt, DAY, Any, "belt", ""),
    kind("tie", Tie, DAY, Any, "tie,necktie", "necktie,bow tie"),
    kind("sunglasses", Glasses, DAY | BEACH, Any, "sunglasses", "glasses"),
    kind("umbrella", Umbrella, DAY, Any, "umbrella", ""),
    kind("socks", Hosiery, DAY | BED | UNDER, Any, "sock", ""),
    kind("tights", Hosiery, DAY | UNDER, Cold, "tights", "stockings"),
    kind("swimsuit", Swimsuit, BEACH, Hot, "swimwear,swimsuit,bathing suit,swim suit", ""),
    kind("bikini set", Swimsuit, BEACH, Hot, "bikini", ""),
    kind("bikini top", SwimTop, BEACH, Hot, "bikini top,swim top", ""),
    kind("bikini bottoms", SwimBottom, BEACH, Hot, "bikini bottom", "bikini briefs"),
    kind("swim shorts", SwimBottom, BEACH, Hot, "swim shorts,swim trunks", ""),
    kind("bra", Bra, UNDER, Any, "bra,bralette,lingerie", ""),
    kind("briefs", Briefs, UNDER, Any, "underwear,briefs,knickers,panties,thong", "panties"),
    kind("boxer shorts", Briefs, BED | UNDER, Any, "boxers,boxer shorts", ""),
    kind("pyjamas", NightSet, BED, Any, "nightwear,sleepwear,pyjama,pajama", ""),
    kind("nightdress", NightSet, BED, Any, "nightdress,nightgown", "nightgown"),
    kind("pyjama top", NightTop, BED, Any, "", "pyjama shirt,pyjama sweater"),
    kind("pyjama bottoms", NightBottom, BED, Any, "", "pyjama trousers,pyjama shorts"),
    kind("dressing gown", Robe, BED | UNDER, Any, "robe,dressing gown", "bathrobe"),
    kind("not apparel", NotWorn, 0, Any, "", OTHER_GOODS),
];
