//! Lists and searches the catalog's items, a page at a time.

use goeswith_events::attributes::for_each_leaf;
use goeswith_events::{Attributes, Category, ItemId};
use serde_json::Value;

use crate::catalog::{Catalog, ItemRecord};
use crate::fault::Result;

const PAGE_ITEMS: usize = 60;
/// How many items a search reads from the catalog at once.
const BATCH_ITEMS: usize = 1000;
/// A search stops after this many batches, even if its page is not full, so that one request's work is bounded.
const MAX_BATCHES: usize = 20;

pub struct ItemSearch {
    /// Words that an item's id, category and public attributes must contain between them, in any case. With no words,
    /// every item matches.
    pub text: String,
    pub category: Option<Category>,
    /// The previous page's `next`.
    pub after: Option<ItemId>,
}

pub struct ItemPage {
    /// In order of id.
    pub items: Vec<ItemRecord>,
    /// Where the next page starts, or `None` at the end of the catalog.
    pub next: Option<ItemId>,
}

/// `public` picks the attributes that replies show. Only those are searched, so a search cannot reveal the others.
pub async fn search_items(
    catalog: &Catalog,
    search: ItemSearch,
    public: impl Fn(&Attributes) -> Attributes,
) -> Result<ItemPage> {
    let text = search.text.to_lowercase();
    let words = Vec::from_iter(text.split_whitespace());
    // One item more than a page tells whether there is another page.
    let batch_size = if words.is_empty() { PAGE_ITEMS + 1 } else { BATCH_ITEMS };
    let mut items = Vec::new();
    let mut next = search.after;
    for _ in 0..MAX_BATCHES {
        let batch = catalog.items_after(next.as_ref(), search.category.as_ref(), batch_size as i64).await?;
        // A batch that is not full is the last.
        next = batch.get(batch_size - 1).map(|last| last.id.clone());
        for item in batch {
            let searched = searchable_text(&item, &public(&item.attributes));
            if words.iter().all(|word| searched.contains(word)) {
                items.push(item);
            }
        }
        if items.len() > PAGE_ITEMS {
            items.truncate(PAGE_ITEMS);
            next = Some(items[PAGE_ITEMS - 1].id.clone());
        }
        if next.is_none() || items.len() == PAGE_ITEMS {
            break;
        }
    }
    Ok(ItemPage { items, next })
}

/// The item's id and category, and the values of `attributes`, in lower case.
fn searchable_text(item: &ItemRecord, attributes: &Attributes) -> String {
    let mut text = format!("{} {}", item.id, item.category.as_ref().map_or("", |(category, _)| category.as_str()));
    for_each_leaf(attributes, &mut |_, value| {
        text.push(' ');
        match value {
            Value::String(string) => text.push_str(string),
            other => text.push_str(&other.to_string()),
        }
    });
    text.to_lowercase()
}
