//! What each shop system's export may hold beyond the usual.

use goeswith_feeds::{Options, Shop};
use serde_json::json;

use crate::{column, read, read_with};

#[test]
fn a_product_that_was_one_item_keeps_its_id_for_its_first_colour() {
    let export = "Handle,Title,Image Src,Option1 Name,Option1 Value,Option2 Name,Option2 Value\n\
                  ola,Sweter,a.jpg,Kolor,Czarny,,\nola,,,,Beżowy,,\n\
                  sun,Glasses,a.jpg,Lens colour,Green,Color,Gold\nsun,,,,Grey,,Gold\n";
    assert_eq!(column(&read("p.csv", export).unwrap(), "id"), json!(["ola", "ola:Beżowy", "sun:Gold"]));
}

#[test]
fn colours_with_handles_of_their_own_share_a_group_and_other_products_do_not() {
    let export = "Handle,Title,Image Src,Tags\n\
                  b,Linen shirt - Dark blue,a.jpg,\na,Linen shirt - Weiß,a.jpg,\nc,Linen shirt - Red,a.jpg,men\n\
                  d,Norda - Blue shirt,a.jpg,\ne,Norda - Red skirt,a.jpg,\n\
                  mira-sand,Mira,a.jpg,\nmira-black,Mira,a.jpg,\nmira-2,Mira,a.jpg,\n";
    let groups = json!(["a", "a", "c", "d", "e", "mira-black", "mira-black", "mira-2"]);
    assert_eq!(column(&read("p.csv", export).unwrap(), "group"), groups);
}

#[test]
fn a_colourway_takes_the_photo_whose_name_has_its_colour() {
    let export = "Handle,Title,Image Src,Option1 Name,Option1 Value\n\
                  a,Coat,tailored-navy.jpg,Color,Red\na,,coat_red_1.jpg,,Moss\n";
    assert_eq!(column(&read("p.csv", export).unwrap(), "image"), json!(["coat_red_1.jpg", "tailored-navy.jpg"]));
}

#[test]
fn products_json_gives_what_a_page_needs() {
    let shop = Shop { url: "https://shop.example".parse().ok(), currency: Some("EUR".into()), photo_base: None };
    let page = include_str!("../cases/08-shopify-products-json/products.json");
    let events =
        read_with("p.json", format!("{page}{{\"products\": []}}"), Options { shop, ..Options::default() }).unwrap();
    assert_eq!(column(&events, "variant"), json!(["12", "13"]), "the first size that is in stock");
    assert_eq!(column(&events, "variants"), json!([["11", "12"], ["13"]]));
    assert_eq!(column(&events, "url")[0], "https://shop.example/products/rib-tank?variant=12");
    assert_eq!(column(&events, "currency"), json!(["EUR", "EUR"]));
    assert!(read("p.json", &page[..page.len() / 2]).unwrap_err().to_string().contains("cut off"));
}

#[test]
fn a_meta_feed_may_have_its_templates_notes_and_hidden_items() {
    let feed = "# Required | An id,# Required | A title,,,,,\n\
                id,title,image_link,availability,status,fb_product_category,link\n\
                1,Aurora,a.jpg,available for order,archived,clothing & accessories > women's clothing > dresses,\n\
                2,Solenne,b.jpg,out of stock,active,187,https://shop.example/products/s?variant=77\n";
    let events = read("feed.csv", feed).unwrap();
    assert_eq!(column(&events, "category"), json!(["dresses", null]), "Meta's 187 is not Google's");
    assert_eq!(column(&events, "active"), json!([false, null]));
    assert_eq!(column(&events, "gender"), json!(["female", null]));
    assert_eq!(column(&events, "variant"), json!([null, "77"]));
}

#[test]
fn woocommerce_in_german_with_drafts_dated_sales_and_disabled_variations() {
    let export = r#"ID,Typ,Artikelnummer,Name,Veröffentlicht,"Datum, an dem Angebotspreis endet",Vorrätig?,Angebotspreis,Regulärer Preis,Kategorien,Bilder,Übergeordnetes Produkt,Attribut 1 Name,Attribut 1 Wert(e),Attribut 1 Sichtbar
2,variation,,,1,2030-01-01,backorder,"9,90","19,90",,,id:1,Schuhgröße,"38\,5",
3,variation,,,0,,1,,"5,00",,,id:1,Schuhgröße,39,
1,variable,,Stiefel,1,,1,,,"Damen > Boots, Sale",a.jpg,,Schuhgröße,"38\,5, 39",1
4,simple,,Entwurf,'-1,,0,,7,,b.jpg,,,,
5,"simple, virtual",,Gutschein,1,,1,,7,,c.jpg,,,,
6,variation,,,1,,1,,7,,,id:99,,,
"#;
    let events = read("wc.csv", export).unwrap();
    assert_eq!(events[..2], ["variations whose parent is not in the file: 1", "grouped and virtual products: 1"]);
    assert_eq!(column(&events, "price"), json!([19.9, 7.0]));
    assert_eq!(column(&events, "size"), json!([["38,5"], null]));
    assert_eq!(column(&events, "active"), json!([true, false]));
    assert_eq!(column(&events, "variant"), json!(["2", "4"]));
    assert_eq!((&events[2]["category"], &events[2]["attributes"]["gender"]), (&json!("shoes"), &json!("female")));
}

#[test]
fn magento_with_store_views_special_prices_and_quoted_attributes() {
    let export = r#"sku,store_view_code,product_type,name,product_online,price,special_price,special_price_from_date,base_image,additional_attributes,is_in_stock,categories
A,de,simple,Tasche,,,,,,,,
A,,simple,Bag,1,52.000000,40.000000,1/1/69,/a.jpg,"material=Wool, boiled,gender=""Men""|""Women"",color=Red",1,Default Category/Bags\/Totes
B,,simple,Belt,2,20.000000,10.000000,"1/5/30",/b.jpg,,0,
C,,bundle,Set,1,,,,/c.jpg,,1,
"#;
    let shop = Shop { url: "https://shop.example".parse().ok(), ..Shop::default() };
    let events = read_with("m.csv", export, Options { shop, ..Options::default() }).unwrap();
    assert_eq!(column(&events, "id"), json!(["A", "B"]));
    assert_eq!(column(&events, "title"), json!(["Bag", "Belt"]));
    assert_eq!(column(&events, "price"), json!([40.0, 20.0]), "the second sale has not begun");
    assert_eq!(column(&events, "active"), json!([true, false]));
    assert_eq!(column(&events, "gender"), json!(["unisex", null]));
    assert_eq!(column(&events, "color"), json!(["Red", null]));
    assert_eq!(column(&events, "image")[0], "https://shop.example/media/catalog/product/a.jpg");
}

#[test]
fn both_of_wixs_catalogs_give_the_same_items() {
    let v1 = "handleId,fieldType,name,productImageUrl,price,surcharge,visible,discountMode,discountValue,inventory,productOptionName1,productOptionDescription1\n\
              p,Product,Wrap dress,a~mv2.jpg;b~mv2.jpg,50,,true,AMOUNT,5,InStock,Tone,#000000:Ink;#aa5500:Clay\n\
              p,Variant,,,,-2.5,true,,,3,,#000000:Ink\np,Variant,,,,,false,,,3,,#aa5500:Clay\n";
    let v3 = "handle,fieldType,name,visible,media,price,inventory,productOptionName1,productOptionChoices1\n\
              p,PRODUCT,Wrap dress,TRUE,,,,Color,Ink;Clay\np,VARIANT,,TRUE,,42.50,IN_STOCK,,Ink\n\
              p,VARIANT,,TRUE,,45,0,,Clay\np,MEDIA,,,a~mv2.jpg,,,,\n";
    let events = read("wix.csv", v1).unwrap();
    assert_eq!(column(&events, "id"), json!(["p:Ink", "p:Clay"]));
    assert_eq!(column(&events, "price"), json!([42.5, 45.0]));
    assert_eq!(column(&events, "in_stock"), json!([true, false]));
    assert_eq!(read("wix.csv", v3).unwrap(), events);
}
