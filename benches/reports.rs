//! Times a report as the number of events grows. Every event takes the daemon's own path into the store.
//!
//! `cargo bench --bench reports -- EVENTS`

use std::time::Instant;

use goeswith::catalog::feedback::FeedbackStore;
use goeswith::config::Settings;
use goeswith::feedback::report::{Report, ReportQuery};
use goeswith::feedback::{Inbox, Recorder, Sender};
use goeswith::recommend::Reason;
use goeswith::synthetic::{Shop, TASTES};
use goeswith::trace::{Signer, Trace, TracedItem};
use goeswith_events::{Category, ItemId, ModelNumber};
use jiff::{SignedDuration, Timestamp};

const SHOP: Shop = Shop { categories: 6, variants: 50, outfits: 0 };
const AT_ONCE: usize = 100;

fn item(number: usize) -> ItemId {
    ItemId::new(Shop::id(number % 6, number / 6 % TASTES, number / 6 / TASTES % SHOP.variants)).unwrap()
}

fn trace(page: usize) -> Trace {
    let traced = |at: usize| {
        let number = page * 31 + at * 7;
        TracedItem(
            item(number),
            Category::new(format!("c{}", number % 6)).unwrap(),
            [Reason::Model, Reason::Outfit][at % 2],
        )
    };
    let placement = ["matches", "looks", "similar"][page % 3].to_owned();
    Trace {
        placement,
        model: Some(ModelNumber(1)),
        query: Some(item(page)),
        items: (0..8).map(traced).collect(),
        arm: None,
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let events = std::env::args().nth(1).and_then(|count| count.parse().ok()).unwrap_or(10_000_000);
    let folder = tempfile::tempdir()?;
    let settings = Settings { data_dir: folder.path().into(), ..Settings::default() };
    let catalog = goeswith::open::open_catalog(&settings).await?;
    SHOP.fill(&catalog).await?;
    let inbox = Inbox::new(Signer(catalog.signing_key().await?));
    let recorder = Recorder::open(&settings).await?;
    let store = FeedbackStore::open(&settings).await?;
    let traces = Vec::from_iter((0..499).map(trace).map(|trace| (inbox.signer.sign(&trace), trace)));
    let start = Timestamp::now();
    // A visitor sees ten pages, on one of seven days, and one event in twenty is a click.
    let event = |number: usize| {
        let (signed, trace) = &traces[number % traces.len()];
        let time = start - SignedDuration::from_hours(24 * (number / 10 % 7) as i64);
        let action = match number % 20 {
            0 => format!(r#""clicked","item":"{}""#, trace.items[number / 20 % 8].0),
            _ => r#""shown""#.to_owned(),
        };
        format!(r#"{{"type":{action},"trace":"{signed}","visitor":{},"time":"{time}"}}"#, number / 10)
    };

    let mut sent = 0;
    for size in (4..).map(|power| 10_usize.pow(power)).take_while(|&size| size <= events) {
        let started = Instant::now();
        let before = sent;
        while sent < size {
            let body = Vec::from_iter((sent..sent + AT_ONCE).map(event)).join(",");
            inbox.receive(format!("[{body}]").as_bytes(), Sender::Shop)?;
            sent += AT_ONCE;
            if sent % 5000 == 0 {
                recorder.write(&inbox, false).await?;
            }
        }
        let rate = (sent - before) as f64 / started.elapsed().as_secs_f64();
        let mut times = Vec::new();
        for _ in 0..21 {
            let started = Instant::now();
            let report = Report::read(&catalog, &store, &ReportQuery { days: 8, placement: None, after: None }).await?;
            times.push(started.elapsed());
            assert_eq!(report.placements.iter().map(|row| row.shown + row.clicked).sum::<i64>(), sent as i64);
        }
        times.sort();
        println!("{sent} events, written at {rate:.0}/s: a report takes {:.1?}", times[times.len() / 2]);
    }
    Ok(())
}
