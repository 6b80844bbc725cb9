//! goeswith's own tables, and JSON Lines.

use goeswith_feeds::Options;
use serde_json::json;

use crate::{read, read_with};

const ITEMS: &str =
    "id,category,image,price,in_stock,size.eu,code\n00123,shoes,é.jpg,79.9,false,38.5,007\n2,bags,b.jpg,,,,\n";

#[test]
fn a_table_of_items_gives_typed_attributes_and_keeps_codes_as_text() {
    let attributes = json!({"price": 79.9, "in_stock": false, "size": {"eu": 38.5}, "code": "007"});
    let expected = [
        json!({"type": "item.upsert", "id": "00123", "category": "shoes", "image": "é.jpg", "attributes": attributes}),
        json!({"type": "item.upsert", "id": "2", "category": "bags", "image": "b.jpg", "attributes": {}, "keep": ["in_stock"]}),
    ];
    assert_eq!(read("items.csv", ITEMS).unwrap(), expected);
}

#[test]
fn a_spreadsheets_habits_change_nothing() {
    let utf16 = |text: String| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [
        format!("\u{feff}{}", ITEMS.replace('\n', "\r\n")).into_bytes(),
        ITEMS.replace(',', ";").replace("79.9", "79,90").replace("38.5", "38,5").into_bytes(),
        ITEMS
            .replace("id,category,image,price,in_stock", " ID ,Category, Image,PRICE,In Stock")
            .replace("false", "FALSE")
            .into_bytes(),
        format!("Spring catalog\n,,\n\n{}\n,,,,,,\n", ITEMS.replace('\n', ",\n")).into_bytes(),
        ITEMS.replace(',', ", ").trim_end().into(),
        ITEMS.replace("shoes", "\"shoes\"").replace(',', ", ").into_bytes(),
        ITEMS.replace('\n', "\r").into_bytes(),
        utf16(ITEMS.replace(',', "\t")),
    ] {
        assert_eq!(
            read("items.csv", &saved).unwrap(),
            read("items.csv", ITEMS).unwrap(),
            "{}",
            String::from_utf8_lossy(&saved)
        );
    }
}

#[test]
fn a_bad_row_names_its_line_and_leaves_the_others() {
    let table = b"id,category,image,price\r\na,tops,a.jpg,\"1,299\"\r\nb,tops,\xe9.jpg,1\r\nc,tops,,1\r\nd,tops,d.jpg,1,5\r\ne,tops,e.jpg,1\r\n";
    let events = read("items.csv", table).unwrap();
    for (event, expected) in events.iter().zip([
        "line 2: price: \"1,299\" could be",
        "line 3: the row is not UTF-8",
        "line 4: missing field `image`",
        "line 5: the row has more cells",
    ]) {
        assert!(event.as_str().unwrap().starts_with(expected), "{event}");
    }
    assert_eq!(events[4]["id"], "e");
}

#[test]
fn a_quote_that_is_never_closed_does_not_swallow_rows_in_silence() {
    for ending in ["", "\n", "\r\n", "\nc,tops,c.jpg,\"Shirt\"\n"] {
        let events =
            read("items.csv", format!("id,category,image,title\na,tops,a.jpg,\"Big shirt\nb,tops,b.jpg,Shirt{ending}"))
                .unwrap();
        assert!(
            events[0].as_str().is_some_and(|reason| reason.starts_with("line 2: a quote opens here")),
            "{events:?}"
        );
    }
    let closed = read("items.csv", "id,category,image,title\na,tops,a.jpg,\"Soft\nred, warm, wide, long\"").unwrap();
    assert_eq!(closed[0]["attributes"]["title"], "Soft\nred, warm, wide, long");
}

#[test]
fn a_file_that_cannot_be_a_table_says_why() {
    for (bytes, reason) in [
        ("id,category,photo\n1,tops,a.jpg", "the header lacks image"),
        ("1,tops,a.jpg", "no header row"),
        ("id,category,image,Size,size", "two columns are named \"size\""),
        ("PK\x03\x04", "damaged or cut off"),
        (" \n", "empty"),
    ] {
        let error = read("items.csv", bytes).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn an_outfits_rows_need_not_be_adjacent() {
    let events = read("outfits.csv", "outfit,item,source\n1,a,\n2,a,Order\n1,b,\n2,c,order\n3,alone,\n").unwrap();
    assert_eq!(events[0], json!({"type": "outfit.upsert", "id": "1", "items": ["a", "b"], "source": "curated"}));
    assert_eq!(events[1], json!({"type": "outfit.upsert", "id": "2", "items": ["a", "c"], "source": "order"}));
    assert_eq!(events[2], "line 6: items: got 1 distinct, expected 2 to 1000");
}

#[test]
fn json_lines_go_on_past_a_bad_or_endless_line() {
    let delete = json!({"type": "item.delete", "id": "a"});
    let events =
        read("events.jsonl", format!("\u{feff}{delete}\r\n\r\n{{oops\n{}\n{delete}", "x".repeat(1 << 20))).unwrap();
    assert_eq!((events.len(), &events[0], &events[3]), (4, &delete, &delete));
    assert!(events[1].as_str().unwrap().starts_with("line 3: the event is not JSON"));
    assert!(events[2].as_str().unwrap().contains("the limit is"));
}

#[test]
fn options_name_the_columns_of_any_other_table() {
    let columns = [("id", "Art. No"), ("image", "Photo"), ("category", "kind")]
        .map(|(ours, theirs)| (ours.into(), theirs.into()));
    let events = read_with(
        "stock.csv",
        "ID,Art. No,Kind,Photo\n1,00123,bags,a.jpg",
        Options { columns: columns.into(), ..Options::default() },
    );
    assert_eq!(
        events.unwrap(),
        [
            json!({"type": "item.upsert", "id": "00123", "category": "bags", "image": "a.jpg", "attributes": {"own_id": 1}, "keep": ["in_stock"]})
        ]
    );
}
