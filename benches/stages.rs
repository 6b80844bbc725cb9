//! The parts of `compare.py` that need the library. Settings come from `GOESWITH_*` variables.
//!
//!     stages decode PHOTO...      milliseconds from a file's bytes to its frame, on one thread
//!     stages forward PHOTO        milliseconds through the network, for one photo alone
//!     stages bare SHARD           milliseconds for the engine alone, for the requests on standard input
//!     stages grow ITEMS           adds variations on an encoded catalog's items until it has so many

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use goeswith::catalog::{Catalog, Claim, Encoded, MAX_BATCH};
use goeswith::config::Settings;
use goeswith::inference::{Inference, load_vgg16};
use goeswith::open::open_catalog;
use goeswith::photo::PhotoHash;
use goeswith_events::{Event, Features};
use goeswith_model::Item;
use goeswith_vision::{Compute, EXTRACTORS, Frame};
use half::f16;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// So many generations of variations get their originals' outfits too.
const STYLED_GENERATIONS: usize = 3;

fn main() -> anyhow::Result<()> {
    // SAFETY: this is the only thread so far.
    unsafe { goeswith::workers::set_candle_threads() };
    let settings = Settings::load(None)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["decode", ref photos @ ..] => decode(photos),
        ["forward", photo] => runtime.block_on(forward(&settings, photo)),
        #[cfg(feature = "embedded")]
        ["bare", shard] => bare(shard),
        ["grow", items] => runtime.block_on(grow(&settings, items.parse()?)),
        _ => bail!("expected `decode PHOTO...`, `forward PHOTO`, `bare SHARD` or `grow ITEMS`"),
    }
}

fn decode(photos: &[&str]) -> anyhow::Result<()> {
    let files = photos.iter().map(std::fs::read).collect::<Result<Vec<_>, _>>()?;
    let pass = |_| {
        let started = Instant::now();
        files.iter().try_for_each(|file| Frame::decode(file).map(drop)).map(|()| started.elapsed() / files.len() as u32)
    };
    say_median((0..5).map(pass).collect::<Result<_, _>>()?);
    Ok(())
}

async fn forward(settings: &Settings, photo: &str) -> anyhow::Result<()> {
    let frames = [Frame::decode(&std::fs::read(photo)?)?];
    let network = load_vgg16(&settings.vision, &Compute::open(settings.device)?).await?;
    let pass = |_| {
        let started = Instant::now();
        network.forward(&frames).map(|_| started.elapsed())
    };
    say_median((0..31).map(pass).collect::<Result<_, _>>()?);
    Ok(())
}

/// The fewest candidates that the daemon takes, under the request's filter and the stock rule: ids, then whole points.
#[cfg(feature = "embedded")]
fn bare(shard: &str) -> anyhow::Result<()> {
    use qdrant_edge::{
        EdgeShard, NamedQuery, PointId, QueryEnum, QueryRequest, RetrieveRequest, ScoringQuery, SearchParams,
    };
    let shard = EdgeShard::load(shard.as_ref(), None)?;
    let time = |request: &Value, whole: bool| {
        let id = PointId::Uuid(goeswith_events::point_id(&serde_json::from_value(request["items"][0].clone())?));
        let own = RetrieveRequest { with_vector: Some(true.into()), ..RetrieveRequest::new(vec![id]) };
        let vectors = shard.retrieve(own)?.pop().and_then(|record| record.vector);
        let style = vectors.as_ref().and_then(|vectors| vectors.get("style")).context("the item is not indexed")?;
        let must = [
            json!({"key": "category", "match": {"value": request["categories"][0]}}),
            json!({"key": "attributes.price", "range": request["filter"]["price"]}),
        ];
        let filter = json!({"must": must, "must_not": [{"key": "traits.in_stock", "match": {"value": false}}]});
        let nearest = NamedQuery { query: style.to_owned(), using: Some("style".into()) };
        let query = QueryRequest {
            prefetches: Vec::new(),
            query: Some(ScoringQuery::Vector(QueryEnum::Nearest(nearest))),
            filter: Some(serde_json::from_value(filter)?),
            score_threshold: None,
            limit: 36,
            offset: 0,
            params: Some(SearchParams { exact: true, ..Default::default() }),
            with_vector: whole.into(),
            with_payload: whole.into(),
        };
        let started = Instant::now();
        shard.query(query)?;
        anyhow::Ok(started.elapsed())
    };
    let requests: Vec<Value> = serde_json::from_reader(std::io::stdin())?;
    for whole in [false, true] {
        let both_passes = requests.iter().chain(&requests).map(|request| time(request, whole));
        say_median(both_passes.collect::<anyhow::Result<Vec<_>>>()?.split_off(requests.len()));
    }
    Ok(())
}

fn say_median(mut times: Vec<Duration>) {
    times.sort();
    println!("{}", times[times.len() / 2].as_secs_f64() * 1000.0);
}

async fn grow(settings: &Settings, items: usize) -> anyhow::Result<()> {
    let catalog = open_catalog(settings).await?;
    let sample = catalog.sample_of_items(i64::MAX, true).await?;
    let ids = Vec::from_iter(sample.iter().map(|item| &item.id));
    let extractors = Vec::from_iter(EXTRACTORS.iter().map(|extractor| extractor.name));
    let inference = Inference::new(&catalog, &settings.vision, &Compute::cpu());
    let real = inference.items_with_shared_features(&extractors, &ids).await?;
    let mut by_category = HashMap::<_, Vec<_>>::new();
    real.iter().for_each(|item| by_category.entry(&item.category).or_default().push(item));
    let outfits = catalog.outfits().await?;
    for generation in 1..=STYLED_GENERATIONS.min(items / real.len().max(1) - 1) {
        let outfits = outfits.iter().enumerate().map(|(number, outfit)| {
            let members = Vec::from_iter(outfit.items.iter().map(|id| format!("{id}~{generation}")));
            json!({"type": "outfit.upsert", "id": format!("{number}~{generation}"), "items": members})
        });
        apply(&catalog, outfits).await?;
    }
    let thumbnail = Frame::from_fn(|_, _| [200; 3]).thumbnail();
    for first in (real.len()..items).step_by(MAX_BATCH) {
        let item = |number: usize| {
            let original = &real[number % real.len()];
            let mut random = Xoshiro256PlusPlus::seed_from_u64(number as u64);
            let id = format!("{}~{}", original.id, number / real.len());
            let mut attributes = original.attributes.clone();
            attributes.insert("price".to_owned(), json!(f64::from(random.random_range(500..20_000)) / 100.0));
            attributes.insert("in_stock".to_owned(), json!(random.random_bool(0.85)));
            json!({"type": "item.upsert", "id": id, "category": original.category, "image": number.to_string(), "attributes": attributes})
        };
        apply(&catalog, (first..items.min(first + MAX_BATCH)).map(item)).await?;
        let encode = |Claim { photo, .. }: &Claim| {
            let number: usize = photo.location.parse().context("the catalog has photos left to encode")?;
            let original = &real[number % real.len()];
            let features = variation(original, &by_category[&original.category], !number as u64);
            Ok(Encoded { hash: PhotoHash::of(photo.location.as_bytes()), features, thumbnail: thumbnail.clone() })
        };
        let claims = catalog.claim_photos("stages", "", MAX_BATCH).await?;
        let encoded = claims.par_iter().map(encode).collect::<anyhow::Result<Vec<_>>>()?;
        let outcomes = Vec::from_iter(claims.into_iter().zip(encoded.iter().map(|photo| Ok(photo.hash.clone()))));
        catalog.finish_photos(&outcomes, &encoded).await?;
        goeswith::synthetic::leave_without_kinds(&catalog).await?;
    }
    catalog.close().await;
    Ok(())
}

async fn apply(catalog: &Catalog, events: impl Iterator<Item = Value>) -> anyhow::Result<()> {
    let accept = |event: Value| Event::from_json(event.to_string().as_bytes())?.accept(jiff::Timestamp::now()).map(Ok);
    catalog.apply(&events.map(accept).collect::<Result<Vec<_>, String>>().map_err(anyhow::Error::msg)?).await?;
    Ok(())
}

/// The original's features, up to half of the way to those of another of its kind, each off by up to a fifth.
fn variation(original: &Item, kind: &[&Item], seed: u64) -> Features {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let other = kind.choose(&mut random).unwrap_or(&original);
    let share = random.random_range(0.0..0.5);
    let mut features = Features::default();
    for ((extractor, own), (_, other)) in original.features.iter().zip(other.features.iter()) {
        let both = own.iter().zip(other).map(|(own, other)| (own.to_f32(), other.to_f32()));
        let mixed = both.map(|(own, other)| (own + share * (other - own)) * random.random_range(0.8..1.2_f32));
        features.insert(extractor, Vec::from_iter(mixed.map(f16::from_f32)));
    }
    features
}
