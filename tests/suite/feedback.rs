//! Feedback, purchases and reports.

use goeswith::feedback::Recorder;
use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::daemon::{Daemon, Setup};
use crate::support::shop::{SHIRT, ids, order, report_row, stock};
use crate::support::{Site, on_both_catalogs};

on_both_catalogs!(
    each_event_counts_once_and_a_forged_one_never,
    a_purchase_goes_to_the_last_click_in_whatever_order_they_arrive,
    totals_outlast_raw_events_and_backups_have_them,
);

/// A reply's trace and items.
async fn page(daemon: &Daemon, placement: &str) -> (Value, Vec<String>) {
    let (_, page) = daemon.send(daemon.shop(&format!("{placement}?item={SHIRT}"))).await;
    (page["trace"].clone(), ids(&page["items"]))
}

fn click(trace: &Value, visitor: &str, item: &str) -> Value {
    json!({"type": "clicked", "trace": trace, "visitor": visitor, "item": item})
}

async fn report_when(daemon: &Daemon, placements: Value) -> Value {
    daemon.reply_when("/v1/reports?days=30", "/placements", placements).await
}

async fn each_event_counts_once_and_a_forged_one_never(site: Site) {
    let setup = stock(&site).await;
    let mut daemon = setup.serve().await;
    let (trace, items) = page(&daemon, "matches").await;
    let shown = |visitor: &str| json!({"type": "shown", "trace": trace, "visitor": visitor});
    let signed = trace.as_str().unwrap();
    let forge =
        |at: usize| json!([&signed[..at], if &signed[at..=at] == "A" { "B" } else { "A" }, &signed[at + 1..]].concat());
    let bad = json!([
        click(&forge(3), "x", &items[0]), click(&forge(60), "x", &items[0]), click(&json!(""), "x", &items[0]),
        click(&trace, "x", SHIRT), click(&trace, "", &items[0]), click(&trace, &"x".repeat(300), &items[0]),
        {"type": "bought", "trace": trace, "visitor": "x", "item": items[0]},
        {"type": "shown", "trace": trace, "visitor": "x", "time": "2020-01-01T00:00:00Z"},
    ]);
    assert_eq!(daemon.feedback(bad).await, 0);
    let too_many = Vec::from_iter((0..501).map(|_| json!({})));
    for oversized in [json!(too_many), json!([shown("x"), "x".repeat(256 << 10)])] {
        let sent =
            daemon.client.post(format!("{}/shop/feedback", daemon.storefront_url())).json(&oversized).send().await;
        // The daemon may close the connection before all of it is sent.
        assert!(sent.map_or(true, |reply| reply.status() == 413));
    }

    let good = json!([shown("ann"), shown("ann"), shown("bo"), click(&trace, "ann", &items[2])]);
    assert_eq!(daemon.feedback(good.clone()).await, 4);
    assert!(daemon.stop(Signal::TERM).await.success());
    let daemon = setup.serve().await;
    report_when(&daemon, json!([report_row("matches", [2, 1, 0, 0], json!({}))])).await;

    daemon.feedback(good).await;
    let (_, own) = daemon.post("/v1/matches?placement=app", json!({"items": [SHIRT]})).await;
    let added = json!({"type": "added", "trace": own["trace"], "visitor": 7, "item": own["matches"][0]["id"]});
    assert_eq!(daemon.post("/v1/feedback", added).await.0, 202);
    let rows = json!([report_row("app", [0, 0, 1, 0], json!({})), report_row("matches", [2, 1, 0, 0], json!({}))]);
    let report = report_when(&daemon, rows).await;
    let third = &report["positions"][2];
    assert_eq!(json!([third["position"], third["shown"], third["clicked"]]), json!([3, 2, 1]));
    assert_eq!(json!([report["models"][0]["model"], report["days"].as_array().unwrap().len()]), json!([0, 30]));
    assert_eq!(report["never_shown"].as_array().unwrap().len(), 180 - items.len());
    assert_eq!(daemon.metric(r#"goeswith_feedback_total{placement="app",type="added"}"#).await, 1.0);
}

async fn a_purchase_goes_to_the_last_click_in_whatever_order_they_arrive(site: Site) {
    let setup = stock(&site).await;
    let daemon = setup.serve().await;
    let (trace, items) = page(&daemon, "matches").await;
    let item = items[0].as_str();
    let (_, own) = daemon.post("/v1/matches", json!({"items": [SHIRT]})).await;
    let click_days_ago = async |trace: &Value, visitor: &str, days: i64| {
        let mut event = click(trace, visitor, item);
        event["time"] = json!(Timestamp::now() - SignedDuration::from_hours(24 * days));
        assert_eq!(daemon.post("/v1/feedback", event).await.1["accepted"], 1);
    };
    let rows = |api: ([i64; 4], Value), matches: ([i64; 4], Value)| {
        json!([report_row("api", api.0, api.1), report_row("matches", matches.0, matches.1)])
    };
    click_days_ago(&own["trace"], "ann", 3).await;
    click_days_ago(&trace, "too long ago", 8).await;
    daemon.apply(json!([order("1", "ann", &format!("variant-{item}")), order("2", "too long ago", item)])).await;
    report_when(&daemon, rows(([0, 1, 0, 1], json!({"EUR": 50.0})), ([0, 1, 0, 0], json!({})))).await;

    // A later click arrives after the order, and the order comes again.
    click_days_ago(&trace, "ann", 2).await;
    daemon.apply(json!([order("1", "ann", item)])).await;
    report_when(&daemon, rows(([0, 1, 0, 0], json!({})), ([0, 2, 0, 1], json!({"EUR": 50.0})))).await;

    let placed = Timestamp::now().strftime("%F %T +0000");
    let export = format!(
        "Name,Currency,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Note Attributes\n\
         #3,CHF,{placed},2,Shirt,19.95,{item},\"gift: no\ngoeswith_visitor: bo\"\n"
    );
    let file = site.folder.path().join("orders.csv");
    std::fs::write(&file, export).unwrap();
    setup.run(&["import", file.to_str().unwrap()]).await.unwrap();
    daemon.feedback(click(&trace, "bo", item)).await;
    report_when(&daemon, rows(([0, 1, 0, 0], json!({})), ([0, 3, 0, 2], json!({"CHF": 39.9, "EUR": 50.0})))).await;
    let csv = setup.run(&["report", "--days", "30", "--csv"]).await.unwrap();
    assert!(
        csv.contains("bought,revenue_CHF,revenue_EUR\n") && csv.contains("placement,matches,0,0,3,0,2,39.9,50\n"),
        "{csv}"
    );

    assert_eq!(
        daemon.metric(r#"goeswith_revenue_thousandths_total{placement="matches",currency="EUR"}"#).await,
        50_000.0
    );
    let by_position = r#"goeswith_feedback_split_total{placement="api",type="clicked",split="position",value="1"}"#;
    assert_eq!(daemon.metric(by_position).await, 1.0);

    // Once bo is erased, nothing says that he clicked.
    daemon.delete("/v1/visitors/bo").await;
    setup.run(&["import", file.to_str().unwrap()]).await.unwrap();
    daemon.apply(json!([order("4", "bo", item), {"type": "outfit.delete", "id": "1"}])).await;
    report_when(&daemon, rows(([0, 1, 0, 0], json!({})), ([0, 3, 0, 1], json!({"CHF": 39.9})))).await;

    // A repeated click is not counted, but earns the order. An erased visitor's order can be cancelled.
    click_days_ago(&trace, "too long ago", 1).await;
    daemon.apply(json!([{"type": "outfit.delete", "id": "order:#3"}])).await;
    report_when(&daemon, rows(([0, 1, 0, 0], json!({})), ([0, 3, 0, 1], json!({"EUR": 50.0})))).await;
}

async fn totals_outlast_raw_events_and_backups_have_them(site: Site) {
    let setup = stock(&site).await;
    let mut daemon = setup.serve().await;
    daemon.put("/v1/placements/none", json!({"shows": "matches", "filter": {"brand": "Unknown"}})).await;
    let (trace, items) = page(&daemon, "matches").await;
    let views = |trace: &Value, count| {
        Vec::from_iter((0..count).map(|n| json!({"type": "shown", "trace": trace, "visitor": n})))
    };
    daemon.feedback(click(&trace, "ann", &items[0])).await;
    daemon.feedback(json!(views(&trace, 60))).await;
    let report = report_when(&daemon, json!([report_row("matches", [60, 1, 0, 0], json!({}))])).await;
    assert_eq!(report["ignored_pages"], json!([{"placement": "matches", "item": SHIRT, "views": 60}]));
    daemon.stop(Signal::TERM).await;

    let mut settings = site.settings.clone();
    settings.feedback.max_raw_events = 10.try_into().unwrap();
    let recorder = Recorder::open(&settings).await.unwrap();
    while recorder.expire().await.unwrap() {}
    let backup = site.folder.path().join("backup.sqlite");
    setup.run(&["catalog", "backup", backup.to_str().unwrap()]).await.unwrap();
    let restored = Setup::new(site.folder.path().join("restored")).with("storefront.listen", "127.0.0.1:0");
    restored.run(&["catalog", "restore", backup.to_str().unwrap()]).await.unwrap();
    let daemon = restored.with("training.automatic", false).serve().await;

    // Ann's click and nine views were kept, so the other views count again.
    daemon.apply(json!([order("1", "ann", &items[0])])).await;
    daemon.feedback(json!(views(&trace, 60))).await;
    report_when(&daemon, json!([report_row("matches", [111, 1, 0, 1], json!({"EUR": 50.0}))])).await;
    daemon.feedback(json!(views(&page(&daemon, "none").await.0, 5))).await;
    let empty = json!([{"placement": "none", "item": SHIRT, "views": 5}]);
    daemon.reply_when("/v1/reports", "/empty_pages", empty).await;
}
