//! The storefront, curation and feedback, through the real daemon.
//!
//! `cargo bench --bench storefront -- ITEMS FOLDER`. A later run uses the catalog in the folder again.

mod load;

use std::path::Path;
use std::time::Duration;

use goeswith::config::Settings;
use goeswith::synthetic::{Shop, TASTES};
use goeswith_events::Event;
use load::{Connection, Load, get, post};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::runtime::Handle;

const API: &str = "127.0.0.1:18480";
const STOREFRONT: &str = "127.0.0.1:18481";
const CATEGORIES: usize = 6;
const POPULAR_PAGES: usize = 500;
const RULES: usize = 10_000;

#[derive(Clone, Copy)]
struct Bench(Shop);

impl Bench {
    fn id(self, number: usize) -> String {
        let number = number * 7919 % self.0.items();
        Shop::id(number % CATEGORIES, number / CATEGORIES % TASTES, number / CATEGORIES / TASTES)
    }

    fn page(self, number: usize) -> String {
        get(&format!("/shop/matches?item={}", self.id(number)))
    }

    fn query(self, number: usize) -> String {
        post("/v1/matches", &json!({"items": [self.id(number)]}).to_string())
    }

    async fn fill(self, folder: &Path) -> anyhow::Result<()> {
        let catalog =
            goeswith::open::open_catalog(&Settings { data_dir: folder.into(), ..Settings::default() }).await?;
        self.0.fill(&catalog).await?;
        let describe = |number| {
            let id = self.id(number);
            let attributes = json!({
                "title": format!("A garment with the id {id}"), "url": format!("https://shop.example/products/{id}"),
                "price": 20 + number % 200, "currency": "EUR", "variant": number, "brand": format!("brand {}", number % 2000),
            });
            let patch = json!({"type": "item.patch", "id": id, "attributes": attributes});
            Ok(Event::from_json(patch.to_string().as_bytes()).unwrap().accept(jiff::Timestamp::now()).unwrap())
        };
        catalog.apply(&Vec::from_iter((0..self.0.items()).map(describe))).await?;
        catalog.close().await;
        Ok(())
    }

    async fn pages(self, megabytes: impl Fn() -> u64) {
        let flood = Load { address: STOREFRONT, connections: 32, seconds: 5, per_second: None };
        self.traces().await;
        let script = flood.run(|_| get("/shop/widget.js")).await.per_second;
        let pages = flood.run(|number| self.page(number % POPULAR_PAGES)).await.per_second;
        println!("widget.js: {script:.0}/s. Repeated pages: {pages:.0}/s, {:.2} times that", pages / script);

        let steady = Load { address: API, connections: 1, seconds: 5, per_second: Some(10) };
        let patch =
            |number| post("/v1/events", &json!({"type": "outfit.delete", "id": format!("none-{number}")}).to_string());
        let private = async || {
            let queries = steady.run(|number| self.query(number)).await.quantile(0.5);
            format!("a query takes {queries:.1} ms and an event {:.1} ms", steady.run(patch).await.quantile(0.5))
        };
        println!("alone, {}", private().await);
        let before = megabytes();
        let (misses, beside) =
            tokio::join!(Load { seconds: 10, ..flood }.run(|number| self.page(POPULAR_PAGES + number)), private());
        println!(
            "beside a flood of new pages, at {:.0}/s, {beside}. Memory: {before} MB, then {} MB",
            misses.per_second,
            megabytes()
        );
        let (_, beside) = tokio::join!(Load { seconds: 10, ..flood }.run(|_| self.page(0)), private());
        println!("beside a flood of one page, {beside}");
    }

    async fn curation(self) {
        let rule = |number: usize| {
            let brand = |number: usize| json!({"brand": format!("brand {}", number % 2000)});
            let mut rule = match number % 10 {
                0 => json!({"when": brand(number / 10), "boost": [{"filter": brand(number + 1), "by": 0.1}]}),
                1..5 => json!({"items": [self.id(number * 11)], "block": [self.id(number * 13 + 1)]}),
                _ => json!({"items": [self.id(number * 11)], "pin": [self.id(number * 17 + 1)]}),
            };
            rule["type"] = json!("curation.upsert");
            rule["id"] = json!(number);
            rule
        };
        let upserts = Value::from_iter((0..RULES).map(rule)).to_string();
        let deletes = Value::from_iter((0..RULES).map(|id| json!({"type": "curation.delete", "id": id}))).to_string();
        let mut connection = Connection::open(API).await.unwrap();
        let mut seconds = [0.0; 2];
        for _ in 0..3 {
            for (seconds, events) in seconds.iter_mut().zip([&upserts, &deletes]) {
                connection.send(&post("/v1/events", events)).await;
                connection.send(&self.query(0)).await;
                let started = std::time::Instant::now();
                for number in 0..100 {
                    connection.send(&self.query(number * 997)).await;
                }
                *seconds += started.elapsed().as_secs_f64();
            }
        }
        let [with, without] = seconds.map(|seconds| seconds / 0.3);
        println!("a query takes {without:.2} ms, and with {RULES} rules {with:.2} ms: {:.3} times", with / without);
    }

    /// Of the popular pages, which this puts in the cache, each with its first item.
    async fn traces(self) -> Vec<(Value, Value)> {
        let mut connection = Connection::open(STOREFRONT).await.unwrap();
        let mut traces = Vec::new();
        for number in 0..POPULAR_PAGES {
            let reply = connection.send(&self.page(number).replace("gzip", "identity")).await;
            let page: Value = serde_json::from_slice(&reply).unwrap();
            traces.push((page["trace"].clone(), page["items"][0]["id"].clone()));
        }
        traces
    }

    /// One event in twenty is a click, and each has a new visitor. Without `pages_per_second`, as many as it can.
    async fn feedback(self, pages_per_second: Option<u32>) {
        let traces = self.traces().await;
        let event = |number: usize| {
            let (trace, item) = &traces[number % POPULAR_PAGES];
            let (action, item) = if number.is_multiple_of(20) { ("clicked", item) } else { ("shown", &Value::Null) };
            format!(r#"{{"type":"{action}","trace":{trace},"item":{item},"visitor":"{}"}}"#, rand::random::<u64>())
        };
        let shoppers = Load { address: STOREFRONT, connections: 32, seconds: 2, per_second: pages_per_second };
        let p99 = async || shoppers.run(|number| self.page(number % POPULAR_PAGES)).await.quantile(0.99);
        let mut rounds = Vec::new();
        for _ in 0..5 {
            let alone = p99().await;
            let events = Load { per_second: Some(5000), ..shoppers };
            // Real senders are on other machines, so this one must not take a core from the daemon.
            let send = || {
                goeswith::workers::lower_priority(19);
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
                runtime.block_on(events.run(|number| post("/shop/feedback", &event(number))))
            };
            let (beside, sent) = std::thread::scope(|scope| {
                let sender = scope.spawn(send);
                (tokio::task::block_in_place(|| Handle::current().block_on(p99())), sender.join().unwrap())
            });
            rounds.push((beside / alone, alone, beside, sent.per_second));
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.traces().await;
        }
        rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (ratio, alone, beside, rate) = rounds[rounds.len() / 2];
        let load = pages_per_second.map_or("full load".to_owned(), |rate| format!("{rate} pages/s"));
        println!("p99 at {load}: {alone:.2} ms, and beside {rate:.0} events/s {beside:.2} ms: {ratio:.2} times");
    }
}

async fn is_idle() -> bool {
    let Ok(mut connection) = Connection::open(API).await else { return false };
    let status: Value = serde_json::from_slice(&connection.send(&get("/v1/status")).await).unwrap();
    status["index_lag"] == 0 && status["items"]["pending"] == 0
}

#[tokio::main(worker_threads = 1)]
async fn main() -> anyhow::Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| !argument.starts_with("--")));
    let [items, folder] = &arguments[..] else { anyhow::bail!("expected the number of items, and a folder") };
    let variants = items.parse::<usize>()?.div_ceil(CATEGORIES * TASTES);
    let bench = Bench(Shop { categories: CATEGORIES, variants, outfits: 5000 });
    if !Path::new(folder).exists() {
        bench.fill(Path::new(folder)).await?;
    }
    let settings = [
        ("LOG__LEVEL", "warn"),
        ("VISION__NETWORK", "tiny"),
        ("TRAINING__AUTOMATIC", "false"),
        ("STOREFRONT__LISTEN", STOREFRONT),
        ("STOREFRONT__REQUESTS_PER_SECOND", "0"),
    ];
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_goeswith"));
    command.args(["serve", "--listen", API, "--data-dir", folder]).kill_on_drop(true);
    let mut daemon = command.envs(settings.map(|(name, value)| (format!("GOESWITH_{name}"), value))).spawn()?;
    let pid = daemon.id().expect("it has just started");
    while !is_idle().await {
        anyhow::ensure!(daemon.try_wait()?.is_none(), "the daemon has exited");
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    let megabytes = || {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
    };
    bench.pages(megabytes).await;
    for pages_per_second in [Some(2000), Some(10_000), None] {
        bench.feedback(pages_per_second).await;
    }
    bench.curation().await;
    kill_process(Pid::from_raw(pid as i32).expect("it is positive"), Signal::TERM)?;
    daemon.wait().await?;
    Ok(())
}
