//! Mutates events, tables and filters at random, looking for a panic. `FUZZ_SECONDS` makes it go on for so long.

use std::time::{Duration, Instant};

use goeswith::intake::body;
use goeswith::recommend::MatchesRequest;
use goeswith_events::filter;
use goeswith_events::{Event, ItemHistory};
use goeswith_feeds::{Entry, FeedFile};
use jiff::Timestamp;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SEEDS: [&str; 7] = [
    r#"{"type":"item.upsert","id":"a","category":"c","image":"https://cdn.example/a.jpg","image_version":2,"attributes":{"price":"1.299,50","in_stock":"no","a":{"b":[1]}},"time":"2020-01-01T00:00:00Z"}"#,
    r#"{"type":"item.patch","id":"a","active":null,"attributes":{"a":{"b":null},"group":7,"price":"€ 12"}}"#,
    r#"[{"type":"item.delete","id":"a","purge":true},{"type":"outfit.delete","id":1,"time":"-009999-01-02T01:59:59Z"}]"#,
    r#"{"type":"outfit.upsert","id":"o","items":["a",2],"source":"order"}"#,
    r#"{"items":["a"],"limit":5,"filter":{"a.b":["x",1.5,true],"price":{"gte":1,"lt":1e308},"in_stock":"false"}}"#,
    "id;category;image;price;a.b\r\n1;c;\"a \"\"b\"\".jpg\";1.299,5;7\r\n2; \"c\";b.jpg;;\r\n",
    "outfit,item,source\n1,a,order\n1,b,\n",
];
const PIECES: &str = "\" , ; . : - [ ] { } \\ \n \r \0 \u{1a} é € \u{feff} null true 0 999 1e999 -0 18446744073709551616 \\u0000 \\ud800 \"\" [] {}";

fn mutated(random: &mut Xoshiro256PlusPlus, pieces: &[&str]) -> Vec<u8> {
    let mut bytes = SEEDS.choose(random).unwrap().as_bytes().to_vec();
    for _ in 0..random.random_range(1..5) {
        let start = random.random_range(..=bytes.len());
        let end = bytes.len().min(start + random.random_range(..4_usize));
        let donor = SEEDS.choose(random).unwrap().as_bytes();
        let insert = match random.random_range(0..5) {
            0 => vec![random.random()],
            1 => donor[random.random_range(..donor.len())..]
                .iter()
                .take(random.random_range(..30_usize))
                .copied()
                .collect(),
            2 => pieces.choose(random).unwrap().repeat(random.random_range(..200_usize)).into(),
            _ => pieces.choose(random).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(start..end, insert);
    }
    bytes
}

#[test]
fn no_input_makes_a_parser_panic_and_an_accepted_event_can_be_read_again() {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let pieces = Vec::from_iter(PIECES.split(' '));
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seconds);
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut history = ItemHistory::default();
    let mut inputs = 0_u64;
    let mut events = 0;
    let mut filters = 0;
    while inputs < 50_000 || Instant::now() < end {
        let bytes = mutated(&mut random, &pieces);
        let records = body::split(&bytes.clone().into()).unwrap_or_default();
        let mut received = Vec::from_iter(records.iter().map(|record| body::read(record, 0, Timestamp::UNIX_EPOCH)));
        if inputs.is_multiple_of(20) {
            std::fs::write(&file, &bytes).unwrap();
            let parts = FeedFile::open(file.reopen().unwrap(), "fuzz", &Default::default()).unwrap_or_default();
            let entries = parts.into_iter().map(|part| part.entries(&Default::default()));
            for entry in entries.flatten().flatten().flatten() {
                if let Entry::Event { received: event, .. } = entry {
                    received.push(event);
                }
            }
            history = ItemHistory::default();
        }
        for accepted in received.into_iter().flatten() {
            let again = Event::from_json(&serde_json::to_vec(&accepted.event).unwrap());
            assert_eq!(again.as_ref(), Ok(&accepted.event), "{}", String::from_utf8_lossy(&bytes));
            history.record(&accepted).unwrap();
            history.item();
            events += 1;
        }
        let request = serde_json::from_slice::<MatchesRequest>(&bytes);
        filters += u32::from(request.is_ok_and(|request| filter::conditions(&request.options.filter).is_ok()));
        inputs += 1;
    }
    println!("{inputs} inputs, which gave {events} valid events and {filters} valid filters");
    assert!(events > 500 && filters > 50, "the mutations no longer get past the first checks");
}
