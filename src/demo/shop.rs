//! The demo's made-up shop: its items, and outfits that follow a rule.

use std::path::{Path, PathBuf};

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::draw::{self, Pattern, Shape};

pub const RULE: &str = "Its stylist keeps each outfit within one palette (rust with navy, pink with teal, mustard with \
                        plum, olive with black) and allows one pattern at most.";

/// Left out of every outfit, so that their matches show what was learned rather than remembered.
pub const EXAMPLES: [&str; 3] = ["rust-striped-t-shirt", "teal-plain-dress", "mustard-dotted-skirt"];

const PALETTES: [[(&str, [u8; 3]); 2]; 4] = [
    [("rust", [190, 80, 40]), ("navy", [30, 45, 105])],
    [("pink", [235, 150, 175]), ("teal", [20, 135, 140])],
    [("mustard", [220, 175, 45]), ("plum", [110, 45, 110])],
    [("olive", [115, 125, 60]), ("black", [35, 35, 38])],
];
const PATTERNS: [(&str, Pattern); 3] =
    [("plain", Pattern::Plain), ("striped", Pattern::Striped), ("dotted", Pattern::Dotted)];
const KINDS: [(&str, &str, Shape); 9] = [
    ("tops", "t-shirt", draw::T_SHIRT),
    ("tops", "jumper", draw::JUMPER),
    ("bottoms", "trousers", draw::TROUSERS),
    ("bottoms", "skirt", draw::SKIRT),
    ("dresses", "dress", draw::DRESS),
    ("shoes", "trainers", draw::TRAINER),
    ("shoes", "boots", draw::BOOT),
    ("bags", "tote", draw::TOTE),
    ("bags", "handbag", draw::HANDBAG),
];
const OUTFIT_CATEGORIES: [&[&str]; 3] =
    [&["tops", "bottoms", "shoes", "bags"], &["tops", "bottoms", "shoes"], &["dresses", "shoes", "bags"]];
const OUTFITS: usize = 400;

struct Garment {
    id: String,
    category: &'static str,
    palette: usize,
    is_plain: bool,
}

/// Writes the photos, and returns the paths of `items.csv` and `outfits.csv`.
pub fn write(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    std::fs::create_dir_all(folder.join("photos"))?;
    let items = folder.join("items.csv");
    let outfits = folder.join("outfits.csv");
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut garments = write_items(folder, &items, &mut random)?;
    garments.retain(|garment| !EXAMPLES.contains(&garment.id.as_str()));
    write_outfits(&outfits, &garments, &mut random)?;
    Ok(vec![items, outfits])
}

/// An item and its photo for every colour, pattern and kind.
fn write_items(folder: &Path, file: &Path, random: &mut Xoshiro256PlusPlus) -> anyhow::Result<Vec<Garment>> {
    let mut table = csv::Writer::from_path(file)?;
    table.write_record(["id", "category", "image", "title", "color", "price", "currency", "url", "variant"])?;
    let mut garments = Vec::new();
    for (palette, colours) in PALETTES.into_iter().enumerate() {
        for (colour, rgb) in colours {
            for (pattern_name, pattern) in PATTERNS {
                for (category, kind, shape) in KINDS {
                    let id = format!("{colour}-{pattern_name}-{kind}");
                    let title = format!("{colour} {pattern_name} {kind}");
                    let image = format!("photos/{id}.png");
                    draw::photo(shape, rgb, pattern, random.random_range(0.85..1.0)).save(folder.join(&image))?;
                    let price = format!("{}.90", random.random_range(19..120));
                    let url = format!("/?item={id}");
                    let variant = (1000 + garments.len()).to_string();
                    table.write_record([&id, category, &image, &title, colour, &price, "EUR", &url, &variant])?;
                    garments.push(Garment { id, category, palette, is_plain: pattern == Pattern::Plain });
                }
            }
        }
    }
    table.flush()?;
    Ok(garments)
}

/// Outfits that follow the [`RULE`].
fn write_outfits(file: &Path, garments: &[Garment], random: &mut Xoshiro256PlusPlus) -> anyhow::Result<()> {
    let mut table = csv::Writer::from_path(file)?;
    table.write_record(["outfit", "item"])?;
    for outfit in 0..OUTFITS {
        let categories = OUTFIT_CATEGORIES[outfit % OUTFIT_CATEGORIES.len()];
        let palette = outfit % PALETTES.len();
        let patterned_slot = random.random_range(..categories.len());
        for (slot, &category) in categories.iter().enumerate() {
            let is_plain = slot != patterned_slot;
            let fits = |garment: &&Garment| {
                garment.category == category && garment.palette == palette && garment.is_plain == is_plain
            };
            let candidates = Vec::from_iter(garments.iter().filter(fits));
            let garment = candidates.choose(random).expect("every slot has garments");
            table.write_record([&format!("look-{outfit}"), &garment.id])?;
        }
    }
    Ok(table.flush()?)
}
