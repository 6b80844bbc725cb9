//! One suite for SQLite and PostgreSQL.

use goeswith::catalog::{ActivationOutcome, Catalog, Claim, Encoded, IndexProgress, ItemState, NewModel};
use goeswith::fault::Fault;
use goeswith::photo::{Cause, PhotoHash};
use goeswith_events::{ModelNumber, Received, Rejected};
use jiff::Timestamp;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::{Site, accepted, id, on_both_catalogs};
use goeswith::synthetic;

on_both_catalogs!(
    shuffled_and_duplicated_events_give_the_same_catalog,
    a_result_counts_only_if_the_item_still_names_that_photo,
    only_a_lasting_cause_fails_an_item_and_even_that_is_looked_at_again,
    a_deleted_item_teaches_until_it_is_purged,
    writers_number_their_changes_without_gaps,
    a_claim_excludes_other_encoders_until_it_is_released,
    a_reject_is_kept_once_whatever_its_bytes,
    a_superseded_lease_cannot_write,
    a_model_goes_live_only_with_a_ready_index_and_a_rollback_holds,
);

async fn apply(catalog: &Catalog, events: &[Value]) {
    catalog.apply(&Vec::from_iter(events.iter().map(accepted))).await.unwrap();
}

fn upsert(id: &str, image: &str) -> Value {
    json!({"type": "item.upsert", "id": id, "category": "tops", "image": image})
}

async fn claim(catalog: &Catalog) -> Vec<Claim> {
    catalog.claim_photos("encoder", "", 1000).await.unwrap()
}

/// Finishes the claims with a photo whose bytes are its location.
async fn encode(catalog: &Catalog, claims: Vec<Claim>) {
    let hash = |claim: &Claim| PhotoHash::of(claim.photo.location.as_bytes());
    let encoded = |claim| Encoded { hash: hash(claim), features: synthetic::features(0, 0), thumbnail: vec![1] };
    let outcomes = Vec::from_iter(claims.iter().map(|claim| (claim.clone(), Ok(hash(claim)))));
    catalog.finish_photos(&outcomes, &Vec::from_iter(claims.iter().map(encoded))).await.unwrap();
    goeswith::synthetic::leave_without_kinds(catalog).await.unwrap();
}

async fn indexed_photo(catalog: &Catalog, item: &str) -> Option<PhotoHash> {
    let changes = catalog.changes(0, 1000).await.unwrap();
    changes.into_iter().find(|change| change.id == id(item))?.item.map(|item| item.photo)
}

fn any_event() -> impl Strategy<Value = Value> {
    let leaf = || prop_oneof![Just(Value::Null), (0..3).prop_map(Value::from), Just(json!([1]))];
    let fields =
        |value: BoxedStrategy<Value>| proptest::collection::btree_map("[ab]", value, 0..3).prop_map(|map| json!(map));
    let attributes = || fields(prop_oneof![leaf(), fields(leaf().boxed())].boxed());
    prop_oneof![
        3 => ("[xy]", "[pq]", attributes(), proptest::option::of(any::<bool>())).prop_map(|(category, image, attributes, active)| {
            json!({"type": "item.upsert", "category": category, "image": image, "attributes": attributes, "active": active})
        }),
        2 => "[ab]".prop_map(|kept| json!({"type": "item.upsert", "category": "x", "image": "p", "keep": [kept]})),
        3 => attributes().prop_map(|attributes| json!({"type": "item.patch", "attributes": attributes})),
        1 => ("[pq]", any::<bool>()).prop_map(|(image, active)| json!({"type": "item.patch", "image": image, "active": active})),
        1 => any::<bool>().prop_map(|purge| json!({"type": "item.delete", "purge": purge})),
        1 => "[a-e]".prop_map(|item| json!({"type": "outfit.upsert", "items": [item, "z"]})),
        1 => Just(json!({"type": "outfit.delete"})),
    ]
}

async fn shuffled_and_duplicated_events_give_the_same_catalog(site: Site) {
    let ordered = Site::new(None).await;
    let mut runner = TestRunner::deterministic();
    let mut in_order = Vec::<Received>::new();
    let mut names = Vec::new();
    for case in 0..400 {
        names.push(format!("case-{case}"));
        for (second, mut event) in (1..).zip(vec(any_event(), 1..10).new_tree(&mut runner).unwrap().current()) {
            (event["id"], event["time"]) = (json!(names[case]), json!(Timestamp::from_second(second).unwrap()));
            in_order.push(accepted(&event));
        }
    }
    let twice = Vec::from_iter(in_order.iter().chain(in_order.iter().step_by(2)).cloned());
    let shuffled = Just(twice).prop_shuffle().new_tree(&mut runner).unwrap().current();
    ordered.catalog.apply(&in_order).await.unwrap();
    for batch in shuffled.chunks(317) {
        site.catalog.apply(batch).await.unwrap();
    }

    let mut present = 0;
    for name in &names {
        let expected = ordered.catalog.item(&id(name)).await.unwrap();
        present += usize::from(expected.is_some());
        assert_eq!(site.catalog.item(&id(name)).await.unwrap(), expected, "{name}");
    }
    assert!((100..390).contains(&present), "the cases should end both ways, but {present} items are left");
    assert_eq!(site.catalog.outfits().await.unwrap(), ordered.catalog.outfits().await.unwrap());
}

async fn a_result_counts_only_if_the_item_still_names_that_photo(Site { catalog, folder: _folder, .. }: Site) {
    apply(&catalog, &[upsert("a", "first")]).await;
    encode(&catalog, claim(&catalog).await).await;
    apply(&catalog, &[upsert("a", "second")]).await;
    let stale = claim(&catalog).await;
    apply(&catalog, &[upsert("a", "third")]).await;
    encode(&catalog, stale).await;
    assert_eq!(indexed_photo(&catalog, "a").await, Some(PhotoHash::of(b"first")), "the old vector stays meanwhile");

    encode(&catalog, claim(&catalog).await).await;
    assert_eq!(indexed_photo(&catalog, "a").await, Some(PhotoHash::of(b"third")));
    let all = ["first", "second", "third"].map(|photo| PhotoHash::of(photo.as_bytes()));
    assert_eq!(catalog.known_photos(&all.each_ref()).await.unwrap(), [all[2].clone()].into());

    let change = catalog.meta().await.unwrap().change;
    apply(&catalog, &[upsert("a", "third")]).await;
    assert_eq!(
        (claim(&catalog).await, catalog.meta().await.unwrap().change),
        (Vec::new(), change),
        "a repeat changes nothing"
    );
    apply(&catalog, &[json!({"type": "item.patch", "id": "a", "image_version": 2})]).await;
    assert_eq!(claim(&catalog).await.len(), 1);
}

async fn only_a_lasting_cause_fails_an_item_and_even_that_is_looked_at_again(
    Site { catalog, folder: _folder, .. }: Site,
) {
    apply(&catalog, &[upsert("down", "a"), upsert("gone", "b")]).await;
    let cause = |claim: &Claim| if claim.item == id("down") { Cause::Unavailable } else { Cause::Missing };
    let outcomes = Vec::from_iter(
        claim(&catalog).await.into_iter().map(|claim| (claim.clone(), Err(cause(&claim).because("why\0")))),
    );
    catalog.finish_photos(&outcomes, &[]).await.unwrap();
    let down = catalog.item(&id("down")).await.unwrap().unwrap();
    let gone = catalog.item(&id("gone")).await.unwrap().unwrap();
    assert_eq!((down.state, gone.state), (ItemState::Pending, ItemState::Failed));
    assert!(gone.reason.unwrap().starts_with("why"));

    let retried =
        crate::support::eventually(async || Some(claim(&catalog).await).filter(|claims| !claims.is_empty()).ok_or(()))
            .await;
    assert_eq!(Vec::from_iter(retried.into_iter().map(|claim| claim.item)), [id("down")]);
    apply(&catalog, &[upsert("gone", "b")]).await;
    let sent_again = claim(&catalog).await;
    assert_eq!(sent_again[0].item, id("gone"));

    // The 404 may have come from a host that was down.
    catalog.finish_photos(&[(sent_again[0].clone(), Err(Cause::Missing.because("404")))], &[]).await.unwrap();
    let second_look = crate::support::eventually(async || {
        claim(&catalog).await.into_iter().find(|claim| claim.item == id("gone")).ok_or(())
    });
    let second_look = second_look.await;
    assert_eq!(catalog.item(&id("gone")).await.unwrap().unwrap().state, ItemState::Failed);
    encode(&catalog, vec![second_look]).await;
    assert!(indexed_photo(&catalog, "gone").await.is_some());
}

async fn a_deleted_item_teaches_until_it_is_purged(Site { catalog, folder: _folder, .. }: Site) {
    let delete = |item, purge| json!({"type": "item.delete", "id": item, "purge": purge});
    let for_kids = json!({"type": "item.patch", "id": "a", "attributes": {"age_group": "kids"}});
    apply(&catalog, &[upsert("a", "shared"), for_kids, upsert("b", "shared")]).await;
    apply(&catalog, &[upsert("gone at once", "other"), delete("gone at once", false)]).await;
    encode(&catalog, claim(&catalog).await).await;
    apply(&catalog, &[delete("a", false), delete("b", true)]).await;
    let teachers = catalog.encoded_summaries().await.unwrap();
    assert_eq!(
        Vec::from_iter(teachers.iter().map(|item| (item.id.as_str(), item.traits.age_group.as_str()))),
        [("a", "kids"), ("gone at once", "adult")]
    );
    assert_eq!(indexed_photo(&catalog, "gone at once").await, None);
    assert_eq!((catalog.item(&id("a")).await.unwrap(), indexed_photo(&catalog, "a").await), (None, None));
    let teaching = catalog.encoded_items(&[&id("a"), &id("b")]).await.unwrap();
    assert_eq!(Vec::from_iter(teaching.iter().map(|item| (item.id.as_str(), item.present))), [("a", false)]);

    apply(&catalog, &[upsert("a", "shared")]).await;
    assert!(claim(&catalog).await.is_empty() && indexed_photo(&catalog, "a").await.is_some(), "it is back as it was");
    apply(&catalog, &[delete("a", true)]).await;
    assert!(catalog.known_photos(&[&PhotoHash::of(b"shared")]).await.unwrap().is_empty());
}

async fn writers_number_their_changes_without_gaps(site: Site) {
    let names = Vec::from_iter((0..60).map(|number| number.to_string()));
    apply(&site.catalog, &Vec::from_iter(names.iter().map(|name| upsert(name, "photo")))).await;
    encode(&site.catalog, claim(&site.catalog).await).await;
    let other_process = Catalog::open(&site.settings).await.unwrap();
    let patch_each = async |catalog: &Catalog, names: &[String]| {
        for name in names {
            apply(catalog, &[json!({"type": "item.patch", "id": name, "attributes": {"price": 1}})]).await;
        }
    };
    tokio::join!(patch_each(&site.catalog, &names[..30]), patch_each(&other_process, &names[30..]));
    let numbers = Vec::from_iter(site.catalog.changes(0, 1000).await.unwrap().iter().map(|change| change.number));
    assert_eq!(numbers, Vec::from_iter(61..=120));
}

async fn a_claim_excludes_other_encoders_until_it_is_released(Site { catalog, folder: _folder, .. }: Site) {
    apply(
        &catalog,
        &[upsert("a", "a.jpg"), upsert("b", "https://b.example/1"), upsert("c", "https://c.example:8443/1")],
    )
    .await;
    let hosts = async || catalog.hosts_with_due_photos().await.unwrap();
    assert_eq!(hosts().await, ["", "https://b.example", "https://c.example:8443"]);
    assert_eq!(catalog.claim_photos("first", "https://b.example", 9).await.unwrap().len(), 1);
    assert_eq!(catalog.claim_photos("second", "https://b.example", 9).await.unwrap().len(), 0);
    assert_eq!(hosts().await, ["", "https://c.example:8443"]);
    catalog.release("first").await.unwrap();
    assert_eq!(catalog.claim_photos("second", "https://b.example", 9).await.unwrap().len(), 1);
}

async fn a_reject_is_kept_once_whatever_its_bytes(Site { catalog, folder: _folder, .. }: Site) {
    let reject = Rejected {
        origin: "offset 7".into(),
        reason: "got \0'); --".into(),
        payload: vec![0, 255, 39],
        sent: jiff::Timestamp::UNIX_EPOCH,
        item: Some(id("a")),
    };
    catalog.apply(&[Err(reject.clone()), Err(reject.clone()), accepted(&upsert("a", "a.jpg"))]).await.unwrap();
    catalog.apply(&[Err(reject.clone())]).await.unwrap();
    assert_eq!(catalog.rejects(i64::MAX, 10).await.unwrap()[0].excerpt, "\0\u{fffd}'");
    let kept = catalog.rejected_events(0..=i64::MAX, 10).await.unwrap();
    assert_eq!(
        Vec::from_iter(kept.into_iter().map(|(_, kept)| (kept.origin, kept.payload))),
        [(reject.origin, reject.payload)]
    );
    assert_eq!(catalog.status().await.unwrap().items.pending, 1);
}

async fn a_superseded_lease_cannot_write(Site { catalog, folder: _folder, .. }: Site) {
    let first = catalog.try_lease("indexer", "first").await.unwrap().unwrap();
    assert!(catalog.try_lease("indexer", "second").await.unwrap().is_none());
    catalog.release("first").await.unwrap();
    let second = catalog.try_lease("indexer", "second").await.unwrap().unwrap();
    assert!(matches!(catalog.start_index(&first, ModelNumber(0)).await, Err(Fault::Superseded(_))));
    catalog.start_index(&second, ModelNumber(0)).await.unwrap();
}

async fn a_model_goes_live_only_with_a_ready_index_and_a_rollback_holds(Site { catalog, folder: _folder, .. }: Site) {
    apply(&catalog, &[upsert("a", "a.jpg")]).await;
    encode(&catalog, claim(&catalog).await).await;
    let lease = catalog.try_lease("everything", "me").await.unwrap().unwrap();
    let add = async || {
        catalog
            .add_model(&lease, &NewModel { file: Some(vec![1]), report: json!({}), refusal: None }, 0, true)
            .await
            .unwrap()
    };
    let first = add().await;
    let progress = catalog.start_index(&lease, first).await.unwrap();
    assert!(!catalog.promote(&lease, first).await.unwrap());
    catalog.advance_index(&lease, first, IndexProgress { claimed: 1, reached: 1, ..progress }).await.unwrap();
    assert!(catalog.promote(&lease, first).await.unwrap());

    assert_eq!(catalog.activate(ModelNumber(0)).await.unwrap(), ActivationOutcome::Made { is_held: true });
    let second = add().await;
    let third = add().await;
    assert_eq!(catalog.meta().await.unwrap().next, Some(ModelNumber(0)));
    catalog.release_hold().await.unwrap();
    let fourth = add().await;
    assert_eq!(catalog.meta().await.unwrap().next, Some(fourth));

    catalog.prune_models(2).await.unwrap();
    let kept = catalog.models(ModelNumber::MAX, 9).await.unwrap().into_iter().filter(|model| model.has_file);
    assert_eq!(Vec::from_iter(kept.map(|model| model.number)), [fourth, third, first, ModelNumber(0)]);
    assert_eq!(catalog.activate(second).await.unwrap(), ActivationOutcome::Unavailable);

    catalog.start_index(&lease, ModelNumber(0)).await.unwrap();
    for (purge, keeps_previous_index) in [(false, true), (true, false)] {
        apply(&catalog, &[json!({"type": "item.delete", "id": "a", "purge": purge})]).await;
        let kept = catalog.forget_unused_indexes(&lease).await.unwrap();
        assert_eq!(kept.contains(&ModelNumber(0)), keeps_previous_index);
    }
}
