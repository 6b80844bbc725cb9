//! From bytes to a valid event, or to the reason why not.

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use utoipa::{PartialSchema, ToSchema};

use super::{Accepted, CurationUpsert, Event, attributes};

pub const MAX_EVENT_BYTES: usize = 256 * 1024;
const MAX_OUTFIT_ITEMS: usize = 1000;
const MAX_KEPT: usize = 32;
const MAX_IMAGE_BYTES: usize = 4096;
const MAX_CLOCK_LEAD: SignedDuration = SignedDuration::from_mins(5);
const TYPES: &str =
    "item.upsert, item.patch, item.delete, outfit.upsert, outfit.delete, curation.upsert or curation.delete";

impl Event {
    pub fn from_json(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > MAX_EVENT_BYTES {
            return Err(format!("the event has {} bytes, and the limit is {MAX_EVENT_BYTES}", bytes.len()));
        }
        match serde_json::from_slice(bytes) {
            Ok(Value::Object(fields)) => Self::from_fields(fields),
            Ok(_) => Err("an event must be a JSON object".to_owned()),
            Err(error) => Err(format!("the event is not JSON: {error}")),
        }
    }

    /// Dispatches by hand, because serde's tagged enums lose the path of a bad field.
    pub fn from_fields(mut fields: Map<String, Value>) -> Result<Self, String> {
        let kind = fields.remove("type").ok_or_else(|| format!("`type` is missing: expected {TYPES}"))?;
        match kind.as_str() {
            Some("item.upsert") => deserialize_fields(fields, &UPSERT_FIELDS).map(Self::ItemUpsert),
            Some("item.patch") => deserialize_fields(fields, &PATCH_FIELDS).map(Self::ItemPatch),
            Some("item.delete") => deserialize_fields(fields, &["id", "purge", "time"]).map(Self::ItemDelete),
            Some("outfit.upsert") => deserialize_fields(fields, &OUTFIT_FIELDS).map(Self::OutfitUpsert),
            Some("outfit.delete") => deserialize_fields(fields, &["id", "time"]).map(Self::OutfitDelete),
            Some("curation.upsert") => deserialize_fields(fields, &CurationUpsert::FIELDS).map(Self::CurationUpsert),
            Some("curation.delete") => deserialize_fields(fields, &["id", "time"]).map(Self::CurationDelete),
            _ => Err(format!("type: got {kind}, expected {TYPES}")),
        }
    }

    /// Checks and normalises the values. An event with no time of its own takes the time `sent`.
    pub fn accept(mut self, sent: Timestamp) -> Result<Accepted, String> {
        let time = *self.time_mut().get_or_insert(sent);
        if time > Timestamp::now() + MAX_CLOCK_LEAD {
            return Err(format!("the time {time} is more than five minutes ahead: check the sender's clock and zone"));
        }
        if let Some(image) = self.image_mut() {
            *image = image.trim().to_owned();
            check_image(image)?;
        }
        match &mut self {
            Self::ItemUpsert(upsert) => {
                upsert.attributes.iter_mut().try_for_each(attributes::normalise)?;
                check_kept(&upsert.keep)?;
            }
            Self::ItemPatch(patch) => patch.attributes.iter_mut().flatten().try_for_each(attributes::normalise)?,
            Self::OutfitUpsert(outfit) => {
                outfit.items.sort_unstable();
                outfit.items.dedup();
                outfit.check_purchase()?;
                let fewest = if outfit.is_purchase() { 1 } else { 2 };
                if !(fewest..=MAX_OUTFIT_ITEMS).contains(&outfit.items.len()) {
                    let count = outfit.items.len();
                    return Err(format!("items: got {count} distinct, expected {fewest} to {MAX_OUTFIT_ITEMS}"));
                }
            }
            Self::CurationUpsert(rule) => rule.check()?,
            Self::ItemDelete(_) | Self::OutfitDelete(_) | Self::CurationDelete(_) => {}
        }
        Ok(Accepted { event: self, time, origin: String::new(), offset: None, imported: false, pairing: None })
    }
}

const UPSERT_FIELDS: [&str; 10] =
    ["id", "category", "category_source", "kind", "image", "image_version", "active", "attributes", "keep", "time"];
const OUTFIT_FIELDS: [&str; 8] = ["id", "items", "source", "visitor", "amounts", "currency", "ordered", "time"];
const PATCH_FIELDS: [&str; 8] = ["id", "category", "kind", "image", "image_version", "active", "attributes", "time"];

/// An unknown field is an error: a patch with `in_stock` outside `attributes` must not seem to have worked.
fn deserialize_fields<T: DeserializeOwned>(fields: Map<String, Value>, known: &[&str]) -> Result<T, String> {
    if let Some(unknown) = fields.keys().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("unknown field {unknown:?}: expected {}", known.join(", ")));
    }
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| error.to_string())
}

fn check_kept(keep: &[String]) -> Result<(), String> {
    if keep.len() > MAX_KEPT {
        return Err(format!("keep: got {} attributes, and the limit is {MAX_KEPT}", keep.len()));
    }
    for path in keep {
        if path.split('.').count() > attributes::MAX_DEPTH {
            return Err(format!("keep: a path nests deeper than {} levels", attributes::MAX_DEPTH));
        }
    }
    Ok(())
}

fn check_image(image: &str) -> Result<(), String> {
    if image.is_empty() || image.len() > MAX_IMAGE_BYTES || image.contains(char::is_control) {
        return Err(format!("image: expected an http(s) URL or a path, of 1 to {MAX_IMAGE_BYTES} printable bytes"));
    }
    if image.contains("://") {
        let url = url::Url::parse(image).map_err(|error| format!("image: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(format!("image: got a {} URL, expected http, https or a path", url.scheme()));
        }
        // DNS allows no more, and PostgreSQL could not index one that is much longer.
        if url.host_str().is_some_and(|host| host.len() > 253) {
            return Err("image: the host's name is over 253 characters".to_owned());
        }
    }
    Ok(())
}

/// The JSON Schema of an event, as `schemas/event.schema.json` holds it.
pub fn json_schema() -> Value {
    let mut definitions = Vec::new();
    Event::schemas(&mut definitions);
    let mut schema = json!(Event::schema());
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["title"] = json!("goeswith event");
    schema["$defs"] = definitions.into_iter().map(|(name, schema)| (name, json!(schema))).collect();
    for variant in schema["oneOf"].as_array_mut().into_iter().flatten() {
        variant["unevaluatedProperties"] = json!(false);
    }
    let relinked = schema.to_string().replace("#/components/schemas/", "#/$defs/");
    serde_json::from_str(&relinked).expect("renaming links keeps the JSON valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(event: Value) -> Result<Event, String> {
        Ok(Event::from_json(event.to_string().as_bytes())?.accept(Timestamp::UNIX_EPOCH)?.event)
    }

    #[test]
    fn a_bad_event_is_refused_with_the_field_and_the_cause() {
        let patch = |attributes| json!({"type": "item.patch", "id": "a", "attributes": attributes});
        let order = |amounts, currency| json!({"type": "outfit.upsert", "id": "o", "items": ["a"], "source": "order", "amounts": amounts, "currency": currency});
        let deep = (0..9).fold(json!(1), |inner, _| json!({"a": inner}));
        for (event, reason) in [
            (json!([1]), "must be a JSON object"),
            (json!({"id": "a"}), "`type` is missing"),
            (json!({"type": "item.create", "id": "a"}), "expected item.upsert"),
            (json!({"type": "item.upsert", "id": "a", "category": "tops"}), "missing field `image`"),
            (json!({"type": "item.patch", "id": "a", "kind": "blazr"}), "kind: got \"blazr\", expected one of"),
            (json!({"type": "item.delete", "id": " "}), "id: the item id is empty"),
            (json!({"type": "item.delete", "id": "a\u{0}"}), "control character"),
            (json!({"type": "item.delete", "id": "a", "time": "2020-01-01T10:00"}), "time: "),
            (json!({"type": "item.delete", "id": "a", "time": "2999-01-01T00:00:00Z"}), "five minutes ahead"),
            (json!({"type": "item.patch", "id": "a", "in_stock": false}), "unknown field \"in_stock\""),
            (json!({"type": "item.patch", "id": "a", "category": null}), "category: got null"),
            (json!({"type": "item.patch", "id": "a", "image": "ftp://cdn.example/a.jpg"}), "got a ftp URL"),
            (json!({"type": "outfit.upsert", "id": "o", "items": ["a", "a"]}), "got 1 distinct"),
            (json!({"type": "outfit.upsert", "id": "o", "items": ["a"], "visitor": "v"}), "only an order"),
            (order(json!({"a": 5}), json!(null)), "amounts need a currency"),
            (order(json!({"a": 5}), json!("€")), "expected a code"),
            (order(json!({"b": 5}), json!("EUR")), "is not among the items"),
            (order(json!({"a": -5}), json!("EUR")), "expected 0 to"),
            (patch(json!({"in_stock": "maybe"})), "attributes.in_stock"),
            (patch(json!({"price": -1})), "attributes.price"),
            (patch(deep), "nest deeper"),
            (patch(json!({"text": "x".repeat(MAX_EVENT_BYTES)})), "the limit is"),
        ] {
            let refusal = read(event).unwrap_err();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }

    #[test]
    fn loosely_typed_values_take_their_proper_types() {
        let loose = json!({"in_stock": "No", "price": "79,90", "group": 12, "size": "38"});
        let event = read(json!({"type": "item.patch", "id": 7, "attributes": loose})).unwrap();
        assert_eq!(event.id(), "7");
        let proper = json!({"in_stock": false, "price": 79.9, "group": "12", "size": "38"});
        assert_eq!(json!(event)["attributes"], proper);
    }

    #[test]
    fn every_field_survives_being_written_and_read_again() {
        let time = "2020-01-01T00:00:00Z";
        for event in [
            json!({"type": "item.upsert", "id": "a", "category": "c", "image": "a.jpg", "image_version": "2",
                   "active": false, "attributes": {"a": {"b": [1]}}, "keep": ["c"], "time": time}),
            json!({"type": "item.patch", "id": "a", "image_version": null, "active": null, "time": time}),
            json!({"type": "item.delete", "id": "a", "purge": true, "time": time}),
            json!({"type": "outfit.upsert", "id": "o", "items": ["a", "b"], "source": "order", "time": time}),
            json!({"type": "outfit.delete", "id": "o", "time": time}),
        ] {
            assert_eq!(json!(read(event.clone()).unwrap()), event);
        }
    }
}
