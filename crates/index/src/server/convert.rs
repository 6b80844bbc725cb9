//! Between our types and those of Qdrant's gRPC API.

use std::collections::HashMap;

use goeswith_events::{Bounds, Condition, Distance, Hit, Search, Shape, point_id};
use qdrant_client::Payload;
use qdrant_client::qdrant::r#match::MatchValue;
use qdrant_client::qdrant::vector_output::Vector;
use qdrant_client::qdrant::{
    self, CreateCollectionBuilder, FieldType, Filter, HnswConfigDiffBuilder, PointStruct, QueryPointsBuilder, Range,
    RepeatedStrings, SearchParamsBuilder, VectorParamsBuilder, VectorsConfigBuilder, VectorsOutput,
};

use crate::payload::{self, DETAIL, FieldKind, STYLE, path_of};
use crate::{Result, Update};

/// For outside clients, a filter that leaves fewer vectors than this many kilobytes' worth is searched exactly.
const EXACT_SEARCH_KB: u64 = 25_000;

pub fn collection(name: String, shape: Shape) -> CreateCollectionBuilder {
    let distance = match shape.distance {
        Distance::Dot => qdrant::Distance::Dot,
        Distance::Euclid => qdrant::Distance::Euclid,
    };
    let mut vectors = VectorsConfigBuilder::default();
    vectors.add_named_vector_params(STYLE, VectorParamsBuilder::new(shape.style as u64, distance));
    if shape.detail > 0 {
        let detail = VectorParamsBuilder::new(shape.detail as u64, qdrant::Distance::Dot).on_disk(true);
        let detail = detail.datatype(qdrant::Datatype::Float16);
        vectors.add_named_vector_params(DETAIL, detail.hnsw_config(HnswConfigDiffBuilder::default().m(0)));
    }
    let graph = HnswConfigDiffBuilder::default().full_scan_threshold(EXACT_SEARCH_KB);
    CreateCollectionBuilder::new(name).vectors_config(vectors).hnsw_config(graph)
}

pub fn field_type(kind: FieldKind) -> FieldType {
    match kind {
        FieldKind::Keyword => FieldType::Keyword,
        FieldKind::Float => FieldType::Float,
        FieldKind::Bool => FieldType::Bool,
    }
}

pub fn point(update: Update) -> PointStruct {
    let id = point_id(&update.id).to_string();
    let (vectors, payload) = payload::encode(update);
    let vectors: HashMap<String, Vec<f32>> =
        vectors.into_iter().map(|(name, vector)| (name.to_owned(), vector)).collect();
    PointStruct::new(id, vectors, Payload::from(payload))
}

pub fn query(collection: String, search: Search) -> QueryPointsBuilder {
    QueryPointsBuilder::new(collection)
        .query(search.style)
        .using(STYLE)
        .filter(Filter::must(search.conditions.into_iter().map(condition)))
        .params(SearchParamsBuilder::default().exact(true))
        .limit(search.limit as u64)
}

pub fn uuid(id: qdrant::PointId) -> Option<uuid::Uuid> {
    match id.point_id_options? {
        qdrant::point_id::PointIdOptions::Uuid(text) => text.parse().ok(),
        qdrant::point_id::PointIdOptions::Num(_) => None,
    }
}

fn condition(wanted: Condition) -> qdrant::Condition {
    match wanted {
        Condition::Text(field, strings) => {
            qdrant::Condition::matches(path_of(&field), MatchValue::Keywords(RepeatedStrings { strings }))
        }
        Condition::Flag(field, value) => qdrant::Condition::matches(path_of(&field), value),
        Condition::Number(field, Bounds { gt, gte, lt, lte }) => {
            qdrant::Condition::range(path_of(&field), Range { gt, gte, lt, lte })
        }
        Condition::Missing(field) => qdrant::Condition::is_empty(path_of(&field)),
        Condition::Points(ids) => qdrant::Condition::has_id(ids.iter().map(ToString::to_string)),
        Condition::Any(any) => Filter::should(any.into_iter().map(condition)).into(),
        Condition::Not(inner) => Filter::must_not([condition(*inner)]).into(),
    }
}

pub fn hit(payload: HashMap<String, qdrant::Value>, vectors: Option<VectorsOutput>) -> Result<Hit> {
    payload::decode(Payload::from(payload).into(), |name| match vectors.as_ref()?.get_vector_by_name(name)? {
        Vector::Dense(vector) => Some(vector.data),
        _ => None,
    })
}
