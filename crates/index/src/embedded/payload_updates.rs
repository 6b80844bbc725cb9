//! Changes a point's payload and keeps its vectors, which is several times as fast as an upsert.

use std::collections::HashMap;

use goeswith_events::{Attributes, point_id};
use qdrant_edge::{EdgeShard, JsonPath, PayloadOps, PointId, RetrieveRequest, SetPayloadOp, UpdateOperation};
use serde_json::Value;
use uuid::Uuid;

use super::convert;
use crate::payload::{self, ATTRIBUTES, KIND, Payload, SOURCE, TRAITS};
use crate::{Error, Result, Update};

/// The payload of each of these points that exists.
pub fn stored_payloads(shard: &EdgeShard, ids: &[Uuid]) -> Result<HashMap<Uuid, Payload>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let records = shard.retrieve(RetrieveRequest::new(convert::point_ids(ids)))?;
    Ok(records.into_iter().filter_map(|record| Some((convert::uuid(record.id)?, record.payload?.0))).collect())
}

/// The operations for `updates` that keep their vectors. Fails if a point does not have the vectors in question.
///
/// `stored` has any of their payloads that are known already.
pub fn operations(
    shard: &EdgeShard,
    updates: Vec<Update>,
    mut stored: HashMap<Uuid, Payload>,
) -> Result<Vec<UpdateOperation>> {
    let ids = Vec::from_iter(updates.iter().map(|update| point_id(&update.id)));
    let unknown = Vec::from_iter(ids.iter().copied().filter(|id| !stored.contains_key(id)));
    stored.extend(stored_payloads(shard, &unknown)?);
    let mut operations = Vec::with_capacity(updates.len());
    for (id, update) in ids.into_iter().zip(updates) {
        let (_, new) = payload::encode(update);
        let Some(old) = stored.get(&id).filter(|old| old.get(SOURCE) == new.get(SOURCE)) else {
            return Err(Error::transient(format!(
                "the embedded index has no vectors to keep for {}",
                new[payload::ID]
            )));
        };
        operations.push(UpdateOperation::PayloadOperation(operation(id, old, new)));
    }
    Ok(operations)
}

/// A point is changed by one operation, so that no search sees half of a change.
fn operation(id: Uuid, old: &Payload, new: Payload) -> PayloadOps {
    let points = Some(vec![PointId::Uuid(id)]);
    match attributes_to_merge(old, &new) {
        Some(changed) => {
            let key = Some(JsonPath { first_key: ATTRIBUTES.to_owned(), rest: Vec::new() });
            PayloadOps::SetPayload(SetPayloadOp { payload: qdrant_edge::Payload(changed), points, filter: None, key })
        }
        None => {
            let payload = qdrant_edge::Payload(new);
            PayloadOps::OverwritePayload(SetPayloadOp { payload, points, filter: None, key: None })
        }
    }
}

/// The attributes that differ, if merging them into `old` gives `new`.
///
/// It does not if the traits or the kind differ too. Nor if an attribute is removed or null, which a merge cannot tell apart.
fn attributes_to_merge(old: &Payload, new: &Payload) -> Option<Attributes> {
    if old.get(TRAITS) != new.get(TRAITS) || old.get(KIND) != new.get(KIND) {
        return None;
    }
    let old = old.get(ATTRIBUTES)?.as_object()?;
    let new = new.get(ATTRIBUTES)?.as_object()?;
    if old.keys().any(|name| !new.contains_key(name)) {
        return None;
    }
    let changed = new.iter().filter(|&(name, value)| old.get(name) != Some(value));
    let changed: Attributes = changed.map(|(name, value)| (name.clone(), value.clone())).collect();
    if changed.values().any(Value::is_null) {
        return None;
    }
    Some(changed)
}
