//! Importing one file after another loses and changes nothing by accident.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::daemon::{Daemon, Setup};

struct Shop {
    folder: TempDir,
    setup: Setup,
    daemon: Daemon,
}

impl Shop {
    async fn open() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let setup = Setup::new(folder.path().join("data"))
            .with("roles", "api,indexer")
            .with("http.attributes", "size,price,in_stock");
        Self { daemon: setup.serve().await, setup, folder }
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    async fn import(&self, name: &str, text: &str, flags: &[&str]) -> Result<String, String> {
        let path = self.path(name);
        std::fs::create_dir_all(std::path::Path::new(&path).parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        self.setup.run(&[&["import", &path], flags].concat()).await
    }

    async fn attribute(&self, id: &str, name: &str) -> Value {
        self.daemon.get(&format!("/v1/items/{id}")).await.1["attributes"][name].clone()
    }

    async fn ids(&self) -> String {
        let (_, reply) = self.daemon.get("/v1/items").await;
        reply["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
    }
}

/// An item for each letter.
pub fn table(ids: &str) -> String {
    ids.chars().fold("id,category,image,price\n".to_owned(), |table, id| format!("{table}{id},tops,{id}.jpg,129.90\n"))
}

#[tokio::test]
async fn a_feed_that_is_silent_on_stock_leaves_it() {
    let shop = Shop::open().await;
    let shopify = |columns, cells| format!("Handle,Title,Image Src,Variant Price{columns}\na,Shirt,a.jpg,10{cells}\n");
    let sold_out = shopify(",Variant Inventory Tracker,Variant Inventory Qty", ",shopify,0");
    shop.import("products.csv", &sold_out, &[]).await.unwrap();
    for silent in [
        shopify(",Variant Inventory Tracker", ",shopify"),
        shopify("", ""),
        "id\ttitle\timage_link\na\tShirt\ta.jpg\n".to_owned(),
        table("a"),
    ] {
        shop.import("products.csv", &silent, &[]).await.unwrap();
        assert_eq!(shop.attribute("a", "in_stock").await, false, "{silent}");
    }
    shop.import("products.csv", &sold_out.replace("shopify,0", "shopify,3"), &[]).await.unwrap();
    assert_eq!(shop.attribute("a", "in_stock").await, true);
}

#[tokio::test]
async fn a_shopify_export_without_quantities_or_cut_in_a_quote_leaves_sizes_and_stock() {
    let shop = Shop::open().await;
    let export = |small, medium| {
        let header =
            "Handle,Title,Image Src,Option1 Name,Option1 Value,Variant Inventory Tracker,Variant Inventory Qty";
        format!("{header}\na,Shirt,a.jpg,Size,S,shopify,{small}\na,,,,\"M\",shopify,{medium}\n")
    };
    shop.import("products.csv", &export("", ""), &[]).await.unwrap();
    assert_eq!(shop.attribute("a", "size").await, json!(["S", "M"]));
    let counted = export("0", "3");
    shop.import("products.csv", &counted, &[]).await.unwrap();
    shop.import("products.csv", &export("", ""), &[]).await.unwrap();
    shop.import("products.csv", &counted[..counted.rfind('"').unwrap()], &[]).await.unwrap_err();
    assert_eq!((shop.attribute("a", "size").await, shop.attribute("a", "in_stock").await), (json!(["M"]), json!(true)));
}

#[tokio::test]
async fn an_item_stays_while_any_feed_lists_it() {
    let shop = Shop::open().await;
    let full = async |name, ids| shop.import(name, &table(ids), &["--full", "--yes"]).await.unwrap();
    full("de/products.csv", "abc").await;
    full("fr/products.csv", "bcd").await;
    assert_eq!(shop.ids().await, "abcd");
    assert!(full("fr/products.csv", "d").await.contains("2 no longer listed, but kept since"));
    assert_eq!(shop.ids().await, "abcd");
    full("de/products.csv", "ac").await;
    assert_eq!(shop.ids().await, "acd");

    shop.import("sale.csv", &table("c"), &[]).await.unwrap();
    for _ in 0..2 {
        assert!(full("de/products.csv", "a").await.contains("goeswith feeds forget"));
    }
    assert!(shop.setup.run(&["feeds"]).await.unwrap().contains("sale.csv"));
    shop.setup.run(&["feeds", "forget", &shop.path("sale.csv")]).await.unwrap();
    full("de/products.csv", "a").await;
    assert_eq!(shop.ids().await, "ad");
}

#[tokio::test]
async fn a_file_that_is_cut_off_changes_no_price_and_removes_nothing() {
    let shop = Shop::open().await;
    let whole = table("abcdef");
    let flags = ["--full", "--yes"];
    shop.import("feed.csv", &whole, &flags).await.unwrap();
    let up_to_the_price = whole.find("e.jpg").unwrap();
    for (cut, sign) in [(8, "ended with a line break last time"), (3, "short of cells")] {
        let said = shop.import("feed.csv", &whole[..up_to_the_price + cut], &flags).await.unwrap_err();
        assert!(said.contains("line 6: the file seems to be cut off") && said.contains(sign), "{said}");
        assert_eq!((shop.ids().await, shop.attribute("e", "price").await), ("abcdef".into(), json!(129.9)));
    }
    let with_a_line_break = format!("{}\n", &whole[..up_to_the_price + 3]);
    assert!(shop.import("feed.csv", &with_a_line_break, &flags).await.unwrap_err().contains("short of cells"));
    shop.import("feed.csv", whole.replace("129.90", "99").trim_end(), &["--whole"]).await.unwrap();
    shop.import("feed.csv", &whole, &flags).await.unwrap();
    shop.import("feed.csv", whole.trim_end(), &flags).await.unwrap();
    for typed in ["id,category,image,price\ng,tops,g.jpg,1", "id,category,image,price\ng,tops,g.jpg\nh,tops,h.jpg"] {
        shop.import("typed.csv", typed, &flags).await.unwrap();
    }
    assert_eq!(shop.ids().await, "abcdefgh");
}

#[tokio::test]
async fn a_price_that_could_be_misread_is_rejected() {
    let shop = Shop::open().await;
    for price in ["1.299 EUR", "12K", "79 90", "AIJ4"] {
        let said = shop.import("feed.csv", &table("a").replace("129.90", price), &[]).await.unwrap_err();
        assert!(said.contains("line 2: price: ") && said.contains(price), "{said}");
    }
    assert_eq!(shop.ids().await, "");
}

#[tokio::test]
async fn rows_that_lose_to_newer_events_are_shown_with_the_way_to_make_them_win() {
    let shop = Shop::open().await;
    let good = table("abc");
    let yesterday = ["--as-of", "2020-01-01T00:00:00Z"];
    shop.import("feed.csv", &good, &yesterday).await.unwrap();
    shop.import("feed.csv", &table("ab").replacen("129.90", "1.00", 1), &["--full", "--yes"]).await.unwrap();
    let said = shop.import("feed.csv", &good, &yesterday).await.unwrap();
    assert!(said.contains("1 imported") && said.contains("2 more lose") && said.contains("--as-of now"), "{said}");

    assert!(shop.import("feed.csv", &good, &["--as-of", "now"]).await.unwrap().contains("3 imported"));
    assert_eq!((shop.ids().await, shop.attribute("a", "price").await), ("abc".into(), json!(129.9)));
}
