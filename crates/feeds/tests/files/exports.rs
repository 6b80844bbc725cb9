//! The exports of shop systems.

use serde_json::{Value, json};

use crate::read;

const SHOPIFY: &str = include_str!("shopify.csv");

#[test]
fn a_shopify_export_gives_an_item_for_each_colourway_under_either_header() {
    let events = read("products.csv", SHOPIFY).unwrap();
    let red = json!({"title": "Linen Shirt - Relaxed", "color": "Red", "group": "linen", "handle": "linen", "url": "/products/linen", "gender": "female", "price": 45.0,
                     "in_stock": true, "size": ["M"], "sku": ["001", "002"], "tags": ["Women", "summer"]});
    let keep = ["variant", "variants", "variant_sizes", "currency", "url"];
    assert_eq!(
        events[0],
        json!({"type": "item.upsert", "id": "linen:Red", "category": "tops", "category_source": "title", "image": "https://cdn.example/red.jpg", "active": true, "attributes": red, "keep": keep})
    );
    let brief = |event: &Value| {
        json!([event["id"], event["category"], event["attributes"]["in_stock"], event["attributes"]["gender"]])
    };
    assert_eq!(brief(&events[1]), json!(["linen:Sky Blue", "tops", false, "female"]));
    assert_eq!(brief(&events[2]), json!(["chelsea", "shoes", true, "male"]), "stock that is not tracked is in stock");
    assert_eq!((&events[3]["id"], &events[3]["active"]), (&json!("sketch"), &json!(false)));
    assert!(events[4]["attributes"]["title"] == "The Ophelia" && events[4].get("category").is_none());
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
    assert_eq!(read("products.csv", renamed).unwrap(), events);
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
        json!({"type": "item.upsert", "id": "007", "category": "shoes", "category_source": "rule", "image": "https://cdn.example/1.jpg?a=1&b=2", "attributes": attributes}),
    ];
    assert_eq!(read("feed.txt", tsv).unwrap(), expected);
    assert_eq!(read("feed.xml", xml).unwrap(), expected);

    let cut_short = read("feed.xml", xml.split_once("<g:gender>").unwrap().0).unwrap_err();
    assert_eq!(format!("{cut_short:#}"), "line 4: the file ends inside <rss> <channel> <item>");
}
