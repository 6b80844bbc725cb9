//! A seeded stream of events, and what a catalog that lost none of them holds.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

pub const PHOTOS: u8 = 48;
/// One reply then holds a whole category.
const ITEMS_IN_CATEGORY: usize = 400;

pub struct Shop {
    random: Xoshiro256PlusPlus,
    photo_host: String,
    items: usize,
    /// Each event is a second after the last, so its place here is its time.
    made: Vec<Value>,
    late: Vec<Value>,
}

#[derive(Debug, PartialEq)]
pub struct Item {
    pub category: String,
    pub image: String,
    pub attributes: Map<String, Value>,
}

impl Shop {
    pub fn new(seed: u64, events: usize, photo_host: &str) -> Self {
        let random = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self {
            random,
            photo_host: photo_host.to_owned(),
            items: (events / 20).max(60),
            made: Vec::new(),
            late: Vec::new(),
        }
    }

    pub fn categories(&self) -> usize {
        self.items.div_ceil(ITEMS_IN_CATEGORY).max(3)
    }

    pub fn ids(&self) -> impl Iterator<Item = String> + use<> {
        (0..self.items).map(|number| number.to_string())
    }

    fn make(&mut self) -> Value {
        let number = self.made.len();
        let item = self.random.random_range(..self.items);
        let mut event = match self.random.random_range(0..100) {
            0..25 => {
                let image = format!("http://{}/{}", self.photo_host, self.random.random_range(..PHOTOS));
                let category = format!("c{}", item % self.categories());
                json!({"type": "item.upsert", "id": item.to_string(), "category": category, "image": image, "attributes": {"price": number}})
            }
            25..72 => {
                let name = ["price", "title", "brand"].choose(&mut self.random).unwrap();
                let value = self.random.random_bool(0.9).then_some(number);
                json!({"type": "item.patch", "id": item.to_string(), "attributes": {*name: value}})
            }
            72..80 => json!({"type": "item.delete", "id": item.to_string(), "purge": self.random.random_bool(0.3)}),
            // A later event often hides the loss of an item's. Nothing hides the loss of one of these.
            _ => {
                let items = [0, 1, 2].map(|next| ((item + next) % self.items).to_string());
                json!({"type": "outfit.upsert", "id": number.to_string(), "items": items})
            }
        };
        event["time"] = json!(Timestamp::from_second(1_600_000_000 + number as i64).unwrap());
        self.made.push(event.clone());
        event
    }

    /// `count` new events, less some that are held back, with duplicates and with those held back before.
    pub fn next(&mut self, count: usize) -> Vec<Value> {
        let mut events = std::mem::take(&mut self.late);
        for _ in 0..count {
            let event = self.make();
            if self.random.random_bool(0.1) { &mut self.late } else { &mut events }.push(event);
            events.extend(self.random.random_bool(0.05).then(|| self.made.choose(&mut self.random).unwrap().clone()));
        }
        events
    }

    pub fn outfits(&self) -> usize {
        self.made.iter().filter(|event| event["type"] == "outfit.upsert").count()
    }

    /// The events played once each, in order of time.
    pub fn expected_items(&self) -> BTreeMap<String, Item> {
        let mut upserts = BTreeMap::new();
        let mut attributes = BTreeMap::<&str, Map<String, Value>>::new();
        for event in &self.made {
            let id = event["id"].as_str().unwrap();
            match event["type"].as_str().unwrap() {
                "item.upsert" => drop(upserts.insert(id, event)),
                "item.delete" => drop((upserts.remove(id), attributes.remove(id))),
                _ => {}
            }
            // Every upsert names the same fields, so each field is simply its newest value.
            attributes.entry(id).or_default().extend(event["attributes"].as_object().cloned().unwrap_or_default());
        }
        let item = |(id, upsert): (&str, &Value)| {
            let text = |field: &str| upsert[field].as_str().unwrap().to_owned();
            let attributes = attributes[id].clone().into_iter().filter(|(_, value)| !value.is_null()).collect();
            (id.to_owned(), Item { category: text("category"), image: text("image"), attributes })
        };
        upserts.into_iter().map(item).collect()
    }

    pub fn in_category<'a>(items: &'a BTreeMap<String, Item>, category: &str) -> BTreeSet<&'a str> {
        items.iter().filter(|(_, item)| item.category == category).map(|(id, _)| id.as_str()).collect()
    }
}
