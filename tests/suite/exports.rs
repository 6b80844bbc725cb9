//! Shop systems' exports, through `import`.
//!
//! Each folder of `crates/feeds/tests/cases` has small invented files, and an `expected.json` that says what they mean.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::daemon::Setup;
use crate::support::{Site, id};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/crates/feeds/tests/cases");

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn field<'a>(item: &'a Value, name: &str) -> &'a Value {
    item.get(name).unwrap_or(&item["attributes"][name])
}

fn fits(got: &Value, expected: &Value) -> bool {
    match (expected.get("any"), expected.get("not")) {
        (Some(any), _) => list(any).contains(got),
        (_, Some(not)) => !list(not).contains(got),
        _ => got == expected || (got.is_number() && got.as_f64() == expected.as_f64()),
    }
}

#[tokio::test]
async fn every_case_is_read_as_expected() {
    let data = tempfile::tempdir().unwrap();
    let folders = Vec::from_iter(std::fs::read_dir(CASES).unwrap().map(|entry| entry.unwrap().path()));
    assert!(folders.len() >= 12);
    for folder in folders {
        let expected: Value = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let mut command = Setup::new(data.path()).command(&["import", "--dry-run", "--json"]);
        command.current_dir(&folder).args(list(&expected["import"]).iter().filter_map(Value::as_str));
        let output = command.output().await.unwrap();
        assert!(output.status.success(), "{folder:?}: {}", String::from_utf8_lossy(&output.stderr));
        let events = serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap);
        check(&folder, &expected, &Vec::from_iter(events));
    }
}

fn check(folder: &Path, expected: &Value, events: &[Value]) {
    let of_type = |wanted: &'static str| events.iter().filter(move |event| event["type"] == wanted);
    let mut items = Vec::from_iter(of_type("item.upsert").cloned());
    for patch in of_type("item.patch") {
        let item = items.iter_mut().find(|item| item["id"] == patch["id"]).unwrap();
        item["attributes"].as_object_mut().unwrap().extend(patch["attributes"].as_object().unwrap().clone());
    }
    for row in list(&expected["items"]) {
        let has = |item: &Value, fields: &str| {
            row[fields].as_object().unwrap().iter().all(|(name, value)| fits(field(item, name), value))
        };
        let found = Vec::from_iter(items.iter().filter(|item| has(item, "where")));
        assert!(matches!(found[..], [item] if has(item, "expect")), "{folder:?}: {row} against {found:?}");
    }
    let title = |id: &Value| field(items.iter().find(|item| item["id"] == *id).unwrap(), "title").to_string();
    let outfits =
        Vec::from_iter(of_type("outfit.upsert").map(|it| BTreeSet::from_iter(list(&it["items"]).iter().map(title))));
    for titles in list(&expected["outfits"]) {
        assert!(outfits.contains(&list(titles).iter().map(Value::to_string).collect()), "{folder:?}: {outfits:?}");
    }
    for titles in list(&expected["one_group"]) {
        let members = items.iter().filter(|item| list(titles).contains(field(item, "title")));
        let groups = BTreeSet::from_iter(members.map(|item| field(item, "group").as_str().unwrap()));
        assert_eq!(groups.len(), 1, "{folder:?}: {groups:?}");
    }
}

async fn import(site: &Site, name: &str, text: &str, flags: &[&str]) -> String {
    let path = site.folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    Setup::new(&site.settings.data_dir).run(&[&["import", path.to_str().unwrap()], flags].concat()).await.unwrap()
}

async fn attributes(site: &Site, item: &str) -> Value {
    let mut found = Value::Null;
    let visit = |id: &goeswith_events::ItemId, attributes: &_| {
        if id.as_str() == item {
            found = json!(attributes);
        }
    };
    site.catalog.for_each_item_attributes(visit).await.unwrap();
    found
}

#[tokio::test]
async fn a_pairing_that_the_shop_has_dropped_is_deleted_unless_the_file_lacks_a_partner() {
    let site = Site::new(None).await;
    let export = |partners: &str| {
        format!(
            "ID,Type,Name,Published,Images,Cross-sells\n1,simple,Shirt,1,a.jpg,\"{partners}\"\n\
                 2,simple,Belt,1,b.jpg,\n3,simple,Bag,1,c.jpg,\n"
        )
    };
    let partners = async || {
        BTreeSet::from_iter(site.catalog.outfits().await.unwrap().into_iter().map(|outfit| outfit.items[1].clone()))
    };
    import(&site, "wc.csv", &export("id:2, id:3"), &[]).await;
    import(&site, "wc.csv", &export("id:3, id:4"), &[]).await;
    assert_eq!(partners().await, [id("2"), id("3")].into());
    import(&site, "wc.csv", &export("id:3"), &[]).await;
    assert_eq!(partners().await, [id("3")].into());
}

#[tokio::test]
async fn shopifys_three_files_add_to_each_other() {
    let site = Site::new(None).await;
    let json = r#"{"products": [{"handle": "a", "title": "Aurora", "tags": ["men"], "options": [{"name": "Size"}], "images": [{"src": "a.jpg"}],
                   "variants": [{"id": 11, "option1": "S", "available": true, "price": "9.00"}]}]}"#;
    let csv = "Handle,Title,Image Src,Option1 Name,Option1 Value,Variant Inventory Tracker,Variant Inventory Policy,Variant Price,Sexe (product.metafields.shopify.target-gender)\n\
               a,Aurora,a.jpg,Size,S,shopify,deny,9,femme\na,,,,M,shopify,deny,9,\nb,Bag,b.jpg,Title,Default Title,shopify,continue,5,\n";
    let inventory = "Handle,Title,Option1 Name,Option1 Value,SKU,HS Code,COO,Paris,Lyon\n\
                     a,Aurora,Size,S,,,,0,not stocked\na,Aurora,Size,M,,,,-1,2\nb,Bag,Title,Default Title,,,,0,0\n";
    import(&site, "products.json", json, &["--shop-url", "https://shop.example", "--currency", "eur"]).await;
    import(&site, "products.csv", csv, &[]).await;
    import(&site, "inventory.csv", inventory, &[]).await;
    let item = attributes(&site, "a").await;
    let found = ["variant", "currency", "url", "gender", "size"].map(|name| &item[name]);
    assert_eq!(json!(found), json!(["11", "EUR", "https://shop.example/products/a", "female", ["M"]]));
    assert_eq!(attributes(&site, "b").await["in_stock"], true, "it may be oversold");
    import(&site, "products.json", json, &[]).await;
    assert_eq!(attributes(&site, "a").await["gender"], "female");
}

#[tokio::test]
async fn an_id_never_passes_to_another_colour() {
    let site = Site::new(None).await;
    for colours in [["Rouge", "Bleu"], ["Bleu", "Rouge"], ["Vert", "Bleu"]] {
        let rows = String::from_iter(colours.map(|colour| format!("k,Pull,a.jpg,Coloris,{colour}\n")));
        import(&site, "p.csv", &format!("Handle,Title,Image Src,Option1 Name,Option1 Value\n{rows}"), &[]).await;
        assert_eq!(attributes(&site, "k").await["color"], "Rouge");
        assert_eq!(attributes(&site, "k:Bleu").await["color"], "Bleu");
    }
    assert_eq!(attributes(&site, "k:Vert").await["color"], "Vert");
}

#[tokio::test]
async fn a_dry_run_ends_with_what_a_merchandiser_can_check() {
    let site = Site::new(None).await;
    let export = "Handle,Title,Image Src,Type,Tags,Status,Gift Card\na,Aurora,a.jpg,Boots,Damen,active,\n\
                  b,Wool coat,b.jpg,,Boys,draft,\nc,Solenne,c.jpg,,,active,\nd,Voucher,d.jpg,,,active,true\n";
    let shown = import(&site, "products.csv", export, &["--dry-run"]).await;
    let lines = Vec::from_iter(shown.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    for start in [
        "1 shoes 1 0 0 0",
        "1 outerwear 0 0 0 1",
        "3 (all) 1 0 1 1",
        "1 will have their category guessed",
        "1 are inactive",
    ] {
        assert!(lines.iter().any(|line| line.starts_with(start)), "{start}\n{shown}");
    }
    assert_eq!(lines[lines.len() - 2..], ["Left out:", "1 gift cards"]);
}
