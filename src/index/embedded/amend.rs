//! Changes points' attributes in place, which is several times as fast as an upsert.

use std::collections::HashMap;

use qdrant_edge::{EdgeShard, JsonPath, Payload, PayloadOps, PointId, RetrieveRequest, SetPayloadOp, UpdateOperation};
use serde_json::Value;

use crate::event::Attributes;
use crate::fault::Result;
use crate::index::point::SOURCE;
use crate::index::{Amendment, point_id};

const ATTRIBUTES: &str = "attributes";

/// The operations for those `amendments` whose point has the right vectors, and the others.
pub fn plan(shard: &EdgeShard, amendments: Vec<Amendment>) -> Result<(Vec<UpdateOperation>, Vec<Amendment>)> {
    let ids = Vec::from_iter(amendments.iter().map(|amendment| PointId::Uuid(point_id(&amendment.id))));
    let records = shard.retrieve(RetrieveRequest::new(ids.clone()))?.into_iter();
    let mut stored: HashMap<_, _> = records.filter_map(|record| Some((record.id, record.payload?.0))).collect();
    let (mut operations, mut others) = (Vec::new(), Vec::new());
    for (id, amendment) in ids.into_iter().zip(amendments) {
        let Some(old) =
            stored.remove(&id).filter(|old| old.get(SOURCE).is_some_and(|source| *source == amendment.source))
        else {
            others.push(amendment);
            continue;
        };
        let new = amendment.into_payload();
        // One operation for each point, so that no search sees half of a change.
        let set = |payload, key| SetPayloadOp { payload: Payload(payload), points: Some(vec![id]), filter: None, key };
        let has_same_traits = old.get("traits") == new.get("traits");
        operations.push(match differences(old.get(ATTRIBUTES), &new[ATTRIBUTES]).filter(|_| has_same_traits) {
            Some(changed) => PayloadOps::SetPayload(set(
                changed,
                Some(JsonPath { first_key: ATTRIBUTES.to_owned(), rest: Vec::new() }),
            )),
            None => PayloadOps::OverwritePayload(set(new, None)),
        });
    }
    Ok((operations.into_iter().map(UpdateOperation::PayloadOperation).collect(), others))
}

/// The fields to set, unless one would have to be removed or set to null, which a merge cannot tell apart.
fn differences(old: Option<&Value>, new: &Value) -> Option<Attributes> {
    let (old, new) = (old?.as_object()?, new.as_object()?);
    let changed = new.iter().filter(|&(name, value)| old.get(name) != Some(value));
    let changed: Attributes = changed.map(|(name, value)| (name.clone(), value.clone())).collect();
    (old.keys().all(|name| new.contains_key(name)) && !changed.values().any(Value::is_null)).then_some(changed)
}
