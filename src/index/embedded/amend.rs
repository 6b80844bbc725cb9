//! Changes points' attributes in place. The engine then rewrites no vector, and only the payload indexes
//! of what has changed, which is several times as fast as an upsert.

use std::collections::HashMap;

use qdrant_edge::{EdgeShard, JsonPath, Payload, PayloadOps, PointId, SetPayloadOp, UpdateOperation};
use serde_json::Value;

use crate::event::Attributes;
use crate::fault::Result;
use crate::index::point::SOURCE;
use crate::index::{Amendment, point_id};

/// The traits first, so that no search finds an item whose attributes say that it is sold out.
const SECTIONS: [&str; 2] = ["traits", "attributes"];

/// The operations for those `amendments` whose point has the right vectors, and the others.
pub fn plan(shard: &EdgeShard, amendments: Vec<Amendment>) -> Result<(Vec<UpdateOperation>, Vec<Amendment>)> {
    let ids = Vec::from_iter(amendments.iter().map(|amendment| PointId::Uuid(point_id(&amendment.id))));
    let records = shard.retrieve(&ids, None, None)?.into_iter();
    let mut stored: HashMap<_, _> = records.filter_map(|record| Some((record.id, record.payload?.0))).collect();
    let (mut operations, mut others) = (Vec::new(), Vec::new());
    let mut alike: [HashMap<Attributes, Vec<PointId>>; 2] = Default::default();
    for (id, amendment) in ids.into_iter().zip(amendments) {
        let Some(old) =
            stored.remove(&id).filter(|old| old.get(SOURCE).is_some_and(|source| *source == amendment.source))
        else {
            others.push(amendment);
            continue;
        };
        let new = amendment.into_payload();
        match SECTIONS.map(|section| differences(old.get(section)?, &new[section])) {
            [Some(traits), Some(attributes)] => {
                for (alike, changed) in
                    alike.iter_mut().zip([traits, attributes]).filter(|(_, changed)| !changed.is_empty())
                {
                    alike.entry(changed).or_default().push(id);
                }
            }
            _ => operations.push(PayloadOps::OverwritePayload(setting(new, vec![id], None))),
        }
    }
    for (section, alike) in SECTIONS.into_iter().zip(alike) {
        let key = JsonPath { first_key: section.to_owned(), rest: Vec::new() };
        let set = |(changed, points)| PayloadOps::SetPayload(setting(changed, points, Some(key.clone())));
        operations.extend(alike.into_iter().map(set));
    }
    Ok((operations.into_iter().map(UpdateOperation::PayloadOperation).collect(), others))
}

/// The fields to set, unless one would have to be removed or set to null, which a merge cannot tell apart.
fn differences(old: &Value, new: &Value) -> Option<Attributes> {
    let (old, new) = (old.as_object()?, new.as_object()?);
    let changed = new.iter().filter(|&(name, value)| old.get(name) != Some(value));
    let changed: Attributes = changed.map(|(name, value)| (name.clone(), value.clone())).collect();
    (old.keys().all(|name| new.contains_key(name)) && !changed.values().any(Value::is_null)).then_some(changed)
}

fn setting(payload: Attributes, points: Vec<PointId>, key: Option<JsonPath>) -> SetPayloadOp {
    SetPayloadOp { payload: Payload(payload), points: Some(points), filter: None, key }
}
