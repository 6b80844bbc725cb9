//! An event's fields, as a history stores them.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Accepted, Attributes, Category, CategorySource, Event, ItemUpsert};

/// Holds a guessed category in place of `category`, so that a patch which corrects it outlasts later upserts.
const GUESS: &str = "guessed_category";
/// Repeats a category that a rule gave.
const RULED: &str = "ruled_category";

pub(super) fn category_in(fields: &Attributes) -> Option<(Category, CategorySource)> {
    let read = |name| Category::deserialize(fields.get(name)?).ok();
    let Some(category) = read("category") else { return Some((read(GUESS)?, CategorySource::Title)) };
    let source = if read(RULED).as_ref() == Some(&category) { CategorySource::Rule } else { CategorySource::Given };
    Some((category, source))
}

/// The dotted paths in an upsert's `keep`.
pub(super) fn kept_by(upsert: &Attributes) -> impl Iterator<Item = &str> {
    upsert.get("keep").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

pub(super) fn attribute_path(dotted: &str) -> Vec<String> {
    std::iter::once("attributes").chain(dotted.split('.')).map(str::to_owned).collect()
}

pub(super) fn value_at<'a>(fields: &'a Attributes, path: &[impl AsRef<str>]) -> Option<&'a Value> {
    let (top, rest) = path.split_first()?;
    rest.iter().try_fold(fields.get(top.as_ref())?, |value, name| value.get(name.as_ref()))
}

/// The fields of the item that an upsert or patch names.
pub(super) fn fields(accepted: &Accepted) -> Attributes {
    let Value::Object(mut fields) = json!(accepted.event) else { unreachable!("an event is a JSON object") };
    fields.retain(|name, _| !matches!(name.as_str(), "type" | "id" | "time"));
    fields.remove("category_source");
    if let Event::ItemUpsert(ItemUpsert { category: Some(category), category_source: Some(source), .. }) =
        &accepted.event
    {
        if source.is_guess() {
            fields.remove("category");
            fields.insert(GUESS.to_owned(), json!(category));
        } else if *source == CategorySource::Rule {
            fields.insert(RULED.to_owned(), json!(category));
        }
    }
    if let Some(image) = fields.get_mut("image") {
        // The path and its permission are one value, so a later event's path cannot inherit an import's permission.
        let imported_path = accepted.imported && image.as_str().is_some_and(|image| !image.contains("://"));
        *image = json!([image.take(), imported_path]);
    }
    fields
}

/// Whether `fields` has a value at `path`, or has something other than an object on the way there.
pub(super) fn has_path(fields: &Attributes, path: &[String]) -> bool {
    let Some((name, rest)) = path.split_first() else { return true };
    match fields.get(name) {
        Some(Value::Object(inner)) => has_path(inner, rest),
        other => other.is_some(),
    }
}
