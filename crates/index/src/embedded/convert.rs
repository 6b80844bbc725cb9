//! Between our types and the engine's.

use goeswith_events::{Bounds, Condition, Distance, Field, Hit, Search, Shape, point_id};
use qdrant_edge::external::ordered_float::OrderedFloat;
use qdrant_edge::{
    Condition as EngineCondition, CreateIndex, EdgeConfig, EdgeOptimizersConfig, EdgeVectorParams, FieldCondition,
    FieldIndexOperations, Filter, JsonPath, Match, Memory, NamedQuery, PayloadSchemaType, PointId, PointStruct,
    PointStructPersisted, QueryEnum, QueryRequest, Range, ScoringQuery, SearchParams, UpdateOperation, VectorInternal,
    VectorStorageDatatype, VectorStructInternal, Vectors, WithPayloadInterface, WithVector,
};
use uuid::Uuid;

use crate::payload::{self, DETAIL, FieldKind, STYLE, path_of};
use crate::{Error, Result, Update};

pub fn config(shape: Shape) -> EdgeConfig {
    let distance = match shape.distance {
        Distance::Dot => qdrant_edge::Distance::Dot,
        Distance::Euclid => qdrant_edge::Distance::Euclid,
    };
    // Searches are exact, and writes would wait for minutes while a graph was built.
    let mut config = EdgeConfig::builder()
        .vector(STYLE, EdgeVectorParams::builder(shape.style, distance).build())
        .optimizers(EdgeOptimizersConfig { indexing_threshold: Some(0), ..Default::default() })
        // The catalog has every change, and the cursor moves only after a flush.
        .wal_enabled(false);
    if shape.detail > 0 {
        let detail = EdgeVectorParams::builder(shape.detail, qdrant_edge::Distance::Dot).memory(Memory::Cold);
        config = config.vector(DETAIL, detail.datatype(VectorStorageDatatype::Float16).build());
    }
    config.build()
}

pub fn point_ids(ids: &[Uuid]) -> Vec<PointId> {
    ids.iter().copied().map(PointId::Uuid).collect()
}

pub fn uuid(id: PointId) -> Option<Uuid> {
    match id {
        PointId::Uuid(id) => Some(id),
        PointId::NumId(_) => None,
    }
}

fn parse_path(path: &str) -> Result<JsonPath> {
    path.parse().map_err(|()| Error::permanent(format!("{path:?} is not a payload path")))
}

fn path(field: &Field) -> Result<JsonPath> {
    parse_path(&path_of(field))
}

pub fn field_index(path: &str, kind: FieldKind) -> Result<UpdateOperation> {
    let kind = match kind {
        FieldKind::Keyword => PayloadSchemaType::Keyword,
        FieldKind::Float => PayloadSchemaType::Float,
        FieldKind::Bool => PayloadSchemaType::Bool,
    };
    let index = CreateIndex { field_name: parse_path(path)?, field_schema: Some(kind.into()) };
    Ok(UpdateOperation::FieldIndexOperation(FieldIndexOperations::CreateIndex(index)))
}

pub fn point(update: Update) -> PointStructPersisted {
    let id = PointId::Uuid(point_id(&update.id));
    let (vectors, payload) = payload::encode(update);
    PointStruct::new(id, Vectors::new_named(vectors), payload.into()).into()
}

/// Without `with_contents`, the reply has ids but no vectors or payloads.
pub fn query(search: Search, with_contents: bool) -> Result<QueryRequest> {
    let nearest = NamedQuery { query: VectorInternal::Dense(search.style), using: Some(STYLE.into()) };
    Ok(QueryRequest {
        prefetches: Vec::new(),
        query: Some(ScoringQuery::Vector(QueryEnum::Nearest(nearest))),
        filter: Some(Filter { must: Some(conditions(search.conditions)?), ..Filter::default() }),
        score_threshold: None,
        limit: search.limit,
        offset: 0,
        params: Some(SearchParams { exact: true, ..Default::default() }),
        with_vector: WithVector::Bool(with_contents),
        with_payload: WithPayloadInterface::Bool(with_contents),
    })
}

fn conditions(all: Vec<Condition>) -> Result<Vec<EngineCondition>> {
    all.into_iter().map(condition).collect()
}

fn condition(wanted: Condition) -> Result<EngineCondition> {
    let matching = |field, value: Match| Ok(EngineCondition::Field(FieldCondition::new_match(path(&field)?, value)));
    match wanted {
        // One value is faster than a list of one, for which the engine keeps a set of the points that it has seen.
        Condition::Text(field, mut any) if any.len() == 1 => matching(field, any.remove(0).into()),
        Condition::Text(field, any) => matching(field, any.into()),
        Condition::Flag(field, value) => matching(field, value.into()),
        Condition::Number(field, Bounds { gt, gte, lt, lte }) => {
            let [gt, gte, lt, lte] = [gt, gte, lt, lte].map(|bound| bound.map(OrderedFloat));
            Ok(EngineCondition::Field(FieldCondition::new_range(path(&field)?, Range { gt, gte, lt, lte })))
        }
        Condition::Missing(field) => Ok(EngineCondition::IsEmpty(path(&field)?.into())),
        Condition::Points(ids) => Ok(EngineCondition::HasId(ids.into_iter().map(PointId::Uuid).collect())),
        Condition::Any(any) => {
            Ok(EngineCondition::Filter(Filter { should: Some(conditions(any)?), ..Filter::default() }))
        }
        Condition::Not(inner) => Ok(EngineCondition::Filter(Filter::new_must_not(condition(*inner)?))),
    }
}

pub fn hit(payload: Option<qdrant_edge::Payload>, vectors: Option<VectorStructInternal>) -> Result<Hit> {
    let mut vectors = match vectors {
        Some(VectorStructInternal::Named(vectors)) => vectors,
        _ => Default::default(),
    };
    payload::decode(payload.unwrap_or_default().0, |name| match vectors.remove(name) {
        Some(VectorInternal::Dense(vector)) => Some(vector),
        _ => None,
    })
}
