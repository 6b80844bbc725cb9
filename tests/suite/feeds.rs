//! The exports of shop systems, and the options of `import`.

use goeswith::intake::files::Options;
use serde_json::{Value, json};

use crate::files::{read, read_with};
use crate::support::daemon::Setup;
use crate::support::{Site, id};

const SHOPIFY: &str = "\
Handle,Title,Body (HTML),Type,Tags,Published,Status,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant SKU,\
Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Variant Price,Image Src,Variant Image
linen,Linen Shirt - Relaxed,\"<p>Cool,\nlight</p>\",,\"Women, summer\",true,active,Size,S,Colour,Red,'001,shopify,0,deny,40,https://cdn.example/1.jpg,https://cdn.example/red.jpg
linen,,,,,,,,M,,Red,002,shopify,2,deny,45,,
linen,,,,,,,,S,,Sky Blue,003,shopify,0,deny,40,,https://cdn.example/blue.jpg
linen,,,,,,,,,,,,,,,,https://cdn.example/detail.jpg,
chelsea,Chelsea,,Boots ,men,true,active,Title,Default Title,,,,,0,deny,120,https://cdn.example/2.jpg,
sketch,Wool Coat,,,,true,draft,Title,Default Title,,,,,0,deny,1,https://cdn.example/3.jpg,
mystery,The Ophelia,,,,true,active,Title,Default Title,,,,,0,deny,1,https://cdn.example/4.jpg,
";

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

#[test]
fn a_shopify_export_gives_an_item_for_each_colourway_under_either_header() {
    let events = read("products.csv", SHOPIFY).unwrap();
    let red = json!({"title": "Linen Shirt - Relaxed", "color": "Red", "group": "linen", "gender": "female", "price": 45.0,
                     "in_stock": true, "size": ["M"], "sku": ["001", "002"], "tags": ["Women", "summer"]});
    assert!(events[0].as_str().unwrap().ends_with("left out: 1"));
    assert_eq!(
        events[1],
        json!({"type": "item.upsert", "id": "linen:Red", "category": "tops", "image": "https://cdn.example/red.jpg", "active": true, "attributes": red})
    );
    let brief = |event: &Value| {
        json!([event["id"], event["category"], event["attributes"]["in_stock"], event["attributes"]["gender"]])
    };
    assert_eq!(brief(&events[2]), json!(["linen:Sky Blue", "tops", false, "female"]));
    assert_eq!(brief(&events[3]), json!(["chelsea", "shoes", true, "male"]), "stock that is not tracked is in stock");
    assert!(events[4].as_str().unwrap().starts_with("line 9: \"The Ophelia\" has no category: give it a type"));
    assert_eq!(events.len(), 5);

    let mut broken = SHOPIFY.replace("45,,", "45,,https://cdn.example/m.jpg").into_bytes();
    broken[SHOPIFY.find("Cool").unwrap()] = 0x92;
    assert!(read("products.csv", broken).unwrap().iter().all(|event| !event["id"].to_string().contains("linen")));
    let no_quantities = read("products.csv", SHOPIFY.replace("shopify,0,", "shopify,,")).unwrap();
    let blue = no_quantities.iter().find(|event| event["id"] == "linen:Sky Blue").unwrap();
    assert!(blue["attributes"].get("in_stock").is_none(), "it must not undo a sold-out patch");

    let current = "URL handle,Title,Description,Type,Tags,Published on online store,Status,Option1 name,Option1 value,Option2 name,\
                   Option2 value,SKU,Inventory tracker,Inventory quantity,Continue selling when out of stock,Price,Product image URL,Variant image URL";
    let renamed = format!("{current}\n{}", SHOPIFY.split_once('\n').unwrap().1);
    assert_eq!(read("products.csv", renamed).unwrap()[1..], events[1..]);
}

#[test]
fn a_google_feed_reads_the_same_as_tsv_and_as_xml() {
    let tsv = "id\ttitle\timage link\tavailability\tprice\titem_group_id\tgoogle_product_category\tgender\n\
               007\tSalt & Pepper\thttps://cdn.example/1.jpg?a=1&b=2\tout of stock\t1299.50 SEK\tg1\tApparel & Accessories > Shoes\tfemale\n";
    let xml = r#"<?xml version="1.0"?><rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>The shop</title>
        <item><g:id>007</g:id><title>Salt &amp; Pepper</title><g:image_link><![CDATA[https://cdn.example/1.jpg?a=1&b=2]]></g:image_link>
        <g:shipping><g:price>5 SEK</g:price></g:shipping><g:availability>out_of_stock</g:availability><g:price> 1299.50 SEK </g:price>
        <g:item_group_id>g1</g:item_group_id><g:gender>female</g:gender><g:brand/>
        <g:google_product_category>Apparel &#38; Accessories &gt; Shoes</g:google_product_category></item></channel></rss>"#;
    let attributes = json!({"title": "Salt & Pepper", "in_stock": false, "price": 1299.5, "currency": "SEK", "group": "g1", "gender": "female"});
    let expected = [
        json!({"type": "item.upsert", "id": "007", "category": "shoes", "image": "https://cdn.example/1.jpg?a=1&b=2", "attributes": attributes}),
    ];
    assert_eq!(read("feed.txt", tsv).unwrap(), expected);
    assert_eq!(read("feed.xml", xml).unwrap(), expected);

    let cut_short = read("feed.xml", xml.split_once("<g:gender>").unwrap().0).unwrap_err();
    assert_eq!(format!("{cut_short:#}"), "line 4: the file ends inside <rss> <channel> <item>");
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
    let (products, orders) = (write(&site, "products.csv", SHOPIFY), write(&site, "orders.csv", ORDERS));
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
    assert!(said.contains("line 4: \"Gift wrap\" is left out") && said.contains("of one item: 2"), "{said}");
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
