//! Between our types and the engine's.

use anyhow::anyhow;
use qdrant_edge::{
    CreateIndex, EdgeConfig, EdgeOptimizersConfig, EdgeVectorParams, FieldIndexOperations, JsonPath, NamedQuery,
    PayloadSchemaType, PointId, PointStruct, PointStructPersisted, QueryEnum, QueryRequest, Record, ScoredPoint,
    ScoringQuery, SearchParams, UpdateOperation, VectorInternal, VectorStorageDatatype, VectorStructInternal, Vectors,
    WalOptions, WithPayloadInterface, WithVector,
};
use serde_json::{Value, json};

use crate::fault::{Fault, Result};
use crate::index::point::{DETAIL, FieldKind, STYLE};
use crate::index::{Condition, Field, Hit, Search, Update, point_id};
use crate::model::{Distance, Shape};

pub fn config(shape: Shape) -> EdgeConfig {
    let distance = match shape.distance {
        Distance::Dot => qdrant_edge::Distance::Dot,
        Distance::Euclid => qdrant_edge::Distance::Euclid,
    };
    // Searches are exact, and writes would wait for minutes while a graph was built.
    let mut config = EdgeConfig::builder()
        .vector(STYLE, EdgeVectorParams::builder(shape.style, distance).build())
        .optimizers(EdgeOptimizersConfig { indexing_threshold: Some(0), ..Default::default() })
        .wal_options(WalOptions { segment_capacity: 4 << 20, ..Default::default() });
    if shape.detail > 0 {
        let detail = EdgeVectorParams::builder(shape.detail, qdrant_edge::Distance::Dot).on_disk(true);
        config = config.vector(DETAIL, detail.datatype(VectorStorageDatatype::Float16).build());
    }
    config.build()
}

pub fn field_index(field: &Field, kind: FieldKind) -> Result<UpdateOperation> {
    let path = field.0.parse().map_err(|()| Fault::Fatal(anyhow!("{:?} is not a payload path", field.0)))?;
    let kind = match kind {
        FieldKind::Keyword => PayloadSchemaType::Keyword,
        FieldKind::Float => PayloadSchemaType::Float,
        FieldKind::Bool => PayloadSchemaType::Bool,
    };
    Ok(typed_field_index(path, kind))
}

pub fn typed_field_index(field_name: JsonPath, kind: PayloadSchemaType) -> UpdateOperation {
    let index = CreateIndex { field_name, field_schema: Some(kind.into()) };
    UpdateOperation::FieldIndexOperation(FieldIndexOperations::CreateIndex(index))
}

pub fn point(update: Update) -> PointStructPersisted {
    let id = PointId::Uuid(point_id(&update.id));
    let (vectors, payload) = update.into_parts();
    PointStruct::new(id, Vectors::new_named(vectors), payload).into()
}

pub fn copied_point(record: Record) -> Option<PointStructPersisted> {
    Some(PointStructPersisted { id: record.id, vector: record.vector?.into(), payload: record.payload })
}

pub fn query(search: Search, whole: bool) -> Result<QueryRequest> {
    let nearest = NamedQuery { query: VectorInternal::Dense(search.style), using: Some(STYLE.into()) };
    Ok(QueryRequest {
        prefetches: Vec::new(),
        query: Some(ScoringQuery::Vector(QueryEnum::Nearest(nearest))),
        filter: Some(serde_json::from_value(json!({"must": conditions(&search.conditions)}))?),
        score_threshold: None,
        limit: search.limit,
        offset: 0,
        params: Some(SearchParams { exact: true, ..Default::default() }),
        with_vector: WithVector::Bool(whole),
        with_payload: WithPayloadInterface::Bool(whole),
    })
}

fn conditions(all: &[Condition]) -> Value {
    all.iter().map(condition).collect()
}

fn condition(wanted: &Condition) -> Value {
    match wanted {
        // For a list, the engine keeps a set of the points that it has seen.
        Condition::Text(field, any) if any.len() == 1 => json!({"key": field.0, "match": {"value": any[0]}}),
        Condition::Text(field, any) => json!({"key": field.0, "match": {"any": any}}),
        Condition::Flag(field, value) => json!({"key": field.0, "match": {"value": value}}),
        Condition::Number(field, bounds) => json!({"key": field.0, "range": bounds}),
        Condition::Points(ids) => json!({"has_id": Vec::from_iter(ids.iter().map(ToString::to_string))}),
        Condition::Any(any) => json!({"should": conditions(any)}),
        Condition::Not(inner) => json!({"must_not": [condition(inner)]}),
    }
}

pub fn hit(point: ScoredPoint) -> Result<Hit> {
    let mut vectors = match point.vector {
        Some(VectorStructInternal::Named(vectors)) => vectors,
        _ => Default::default(),
    };
    Hit::from_parts(point.payload.unwrap_or_default().0, |name| match vectors.remove(name) {
        Some(VectorInternal::Dense(vector)) => Some(vector),
        _ => None,
    })
}
