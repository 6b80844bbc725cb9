//! `import` with order exports, `--dry-run` and `--full`.

use crate::support::daemon::Setup;
use crate::support::{Site, id};

const SHOPIFY: &str = include_str!("../../crates/feeds/tests/files/shopify.csv");

const ORDERS: &str = "\
Name,Email,Cancelled at,Lineitem name,Lineitem sku
#1,customer@example.com,,Renamed since,001
#1,,,Chelsea,
#1,,,Gift wrap,
#2,customer@example.com,,Linen\u{a0}Shirt – Relaxed - S / Sky Blue,
#2,,,chelsea,
#3,customer@example.com,2027-01-01,Chelsea,
#3,,,Anything,002
#4,customer@example.com,,Chelsea,
#4,,,Linen Shirt - Relaxed - S / Green,
";

fn write(site: &Site, name: &str, text: impl AsRef<[u8]>) -> String {
    let path = site.folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    path.to_str().unwrap().to_owned()
}

#[tokio::test]
async fn orders_join_by_sku_or_title_and_a_dry_run_changes_nothing() {
    let site = Site::new(None).await;
    let setup =
        Setup::new(&site.settings.data_dir).with("categories.gowns", "The Ophelia").with("categories.boots", "BOOTS");
    let products = write(&site, "products.csv", SHOPIFY);
    let orders = write(&site, "orders.csv", ORDERS);
    assert!(setup.run(&["import", &orders]).await.unwrap_err().contains("import it first"));

    let shown = setup.run(&["import", "--dry-run", &orders, &products]).await.unwrap();
    for expected in
        ["gowns", "boots", "sold out", "chelsea + linen:Red", "chelsea + linen:Sky Blue", "2 would be imported"]
    {
        assert!(shown.contains(expected), "{shown}");
    }
    assert_eq!(site.catalog.status().await.unwrap().items.pending, 0);

    setup.run(&["import", &products]).await.unwrap();
    write(&site, "orders.csv", format!("{ORDERS},customer@example.com,,Chelsea,\n"));
    let said = setup.run(&["import", &orders]).await.unwrap_err();
    assert!(said.contains("line 4: \"Gift wrap\" is left out") && said.contains("cancelled orders: 1"), "{said}");
    let outfits = site.catalog.outfits().await.unwrap().into_iter().map(|outfit| outfit.items);
    assert_eq!(Vec::from_iter(outfits), [["chelsea", "linen:Red"].map(id), ["chelsea", "linen:Sky Blue"].map(id)]);
    assert_eq!(site.catalog.rejects(i64::MAX, 9).await.unwrap()[0].excerpt, "", "no customer is kept");
}

#[tokio::test]
async fn a_full_feed_removes_only_what_it_has_dropped_and_asks_past_a_fifth() {
    let site = Site::new(None).await;
    let setup = Setup::new(&site.settings.data_dir);
    let feed = |count: usize, more: &str| {
        let rows = String::from_iter((0..count).map(|number| format!("{number},tops,{number}.jpg,1\n")));
        write(&site, "feed.csv", format!("id,category,image,price\n{rows}{more}"))
    };
    let left = async || site.catalog.status().await.unwrap().items.pending;
    setup
        .run(&["import", &feed(10, ""), &write(&site, "other.csv", "id,category,image\nbag,bags,bag.jpg")])
        .await
        .unwrap();

    let said = setup.run(&["import", "--full", &feed(8, "8,tops,8.jpg,free\n")]).await.unwrap_err();
    assert!(said.contains("feed.csv: 1 removed") && site.catalog.item(&id("9")).await.unwrap().is_none(), "{said}");
    assert_eq!(left().await, 10, "a bad row still lists its item");

    for (file, reason) in [(4, "\"4,tops\n5,tops,5.jpg,1"), (4, "")].into_iter().zip(["too broken", "5 of its 9 items"])
    {
        let said = setup.run(&["import", "--full", &feed(file.0, file.1)]).await.unwrap_err();
        assert!(said.contains(reason) && left().await == 10, "{said}");
    }
    setup.run(&["import", "--full", "--yes", &feed(4, "")]).await.unwrap();
    assert_eq!(left().await, 5);

    let strangers = String::from_iter((100..140).map(|number| format!("{number},tops,{number}.jpg,1\n")));
    assert!(setup.run(&["import", "--full", &feed(0, &strangers)]).await.unwrap_err().contains("4 of its 4 items"));
    let sale = write(&site, "sale.csv", "id,category,image\n3,tops,3.jpg");
    let said = setup.run(&["import", "--full", &feed(3, &strangers), &sale]).await.unwrap();
    assert!(said.contains("feed.csv: 0 removed"), "an item that moves to another feed stays: {said}");
}
