//! Packed files and workbooks.

use std::io::{Cursor, Read, Write};

use serde_json::json;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::{column, read};

const TABLE: &str = "id,category,image\na,tops,a.jpg\nb,bags,b.jpg\n";

fn bytes(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn zip(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in members {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_packed_file_reads_as_the_plain_one_and_a_cut_one_not_at_all() {
    for packed in [
        bytes(flate2::read::GzEncoder::new(TABLE.as_bytes(), Default::default())),
        bytes(bzip2::read::BzEncoder::new(TABLE.as_bytes(), Default::default())),
        zip(&[("export/items.csv", TABLE), ("__MACOSX/export/._items.csv", "\0")]),
        zip(&[("1.csv", "id,category,image\na,tops,a.jpg\n"), ("2.csv", "id,category,image\nb,bags,b.jpg\n")]),
    ] {
        assert_eq!(read("feed", &packed).unwrap(), read("feed", TABLE).unwrap());
        let error = read("feed", &packed[..packed.len() - 3]).unwrap_err();
        assert!(error.to_string().contains("damaged or cut off"), "{error:#}");
    }
    let error = read("feed", zip(&[("items.csv", TABLE), ("notes.txt", "Hello")])).unwrap_err();
    assert!(format!("{error:#}").starts_with("notes.txt: there is no header"), "{error:#}");
}

/// Its number and cells.
type Row<'a> = (u32, &'a [&'a str]);

fn workbook(sheets: &[(&str, &[Row])]) -> Vec<u8> {
    let mut members = Vec::new();
    let mut names = String::new();
    let mut links = String::new();
    for (name, rows) in sheets {
        let mut data = String::new();
        for (number, cells) in *rows {
            data += &format!(r#"<row r="{number}">"#);
            for (column, cell) in ('A'..).zip(*cells) {
                data += &match cell.parse::<f64>() {
                    Ok(_) => format!(r#"<c r="{column}{number}"><v>{cell}</v></c>"#),
                    Err(_) => format!(r#"<c r="{column}{number}" t="inlineStr"><is><t>{cell}</t></is></c>"#),
                };
            }
            data += "</row>";
        }
        members.push((
            format!("xl/worksheets/{name}.xml"),
            format!("<worksheet><sheetData>{data}</sheetData></worksheet>"),
        ));
        names += &format!(r#"<sheet name="{name}" r:id="{name}"/>"#);
        links += &format!(r#"<Relationship Id="{name}" Type="{RELATIONS}/worksheet" Target="worksheets/{name}.xml"/>"#);
    }
    let main = format!(r#"<Relationship Id="main" Type="{RELATIONS}/officeDocument" Target="xl/workbook.xml"/>"#);
    members.push(("_rels/.rels".into(), format!("<Relationships>{main}</Relationships>")));
    members.push((
        "xl/workbook.xml".into(),
        format!(r#"<workbook xmlns:r="{RELATIONS}"><sheets>{names}</sheets></workbook>"#),
    ));
    members.push(("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{links}</Relationships>")));
    zip(&Vec::from_iter(members.iter().map(|(name, text)| (name.as_str(), text.as_str()))))
}

const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

#[test]
fn every_sheet_with_a_header_is_read_and_a_bad_row_names_its_number() {
    let items: &[(u32, &[&str])] = &[
        (2, &["id", "image", "title", "price"]),
        (3, &["4006381333931", "a.jpg", "Two\nlines", "0.30000000000000004"]),
        (7, &["b", "b.jpg", "Coat", "free"]),
        (8, &["c", "c.jpg"]),
    ];
    let outfits: &[(u32, &[&str])] = &[(1, &["outfit", "item"]), (2, &["1", "b"]), (3, &["1", "c"])];
    let book = workbook(&[("Notes", &[(1, &["Spring"])]), ("Items", items), ("Empty", &[]), ("Outfits", outfits)]);
    let events = read("book.xlsx", book).unwrap();
    assert!(events[0].as_str().unwrap().starts_with("book.xlsx, sheet Notes is not read: there is no header"));
    assert_eq!(column(&events, "id"), json!(["4006381333931", "c"]));
    assert_eq!(column(&events, "price"), json!([0.3, null]));
    assert!(events[2].as_str().unwrap().starts_with("row 7: price"), "{}", events[2]);
    assert_eq!((&events[4]["items"], events.len()), (&json!(["b", "c"]), 5));
}
