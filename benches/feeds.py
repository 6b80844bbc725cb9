"""Times `goeswith import` of each format into a new catalog, and compares its rows a second with the plain table's.

pip install xlsxwriter
python benches/feeds.py target/release/goeswith [ROWS...]
"""

import csv
import gzip
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import xlsxwriter

Row = dict[str, object]

GARMENTS = ["linen shirt", "wrap dress", "Steppjacke", "ankle boots", "wide jeans", "tote", "Aurora"]
VARIANTS = [("Black", "S"), ("Black", "M"), ("Moss", "S"), ("Moss", "M")]
TEXT = "<p>Cut from washed cotton, with a relaxed fit and horn buttons. Wash cold, and dry flat.</p>" * 3


def title(number: int) -> str:
    return f"Model {number} {GARMENTS[number % len(GARMENTS)]}"


def photo(number: int, colour: str = "") -> str:
    return f"https://cdn.example/photos/{number}-{colour}.jpg"


def plain(number: int) -> Iterator[Row]:
    row: Row = {"id": number, "category": "tops", "image": photo(number), "title": title(number), "brand": "Atelier"}
    row |= {"price": 49.9, "currency": "EUR", "in_stock": "true", "color": "Black", "gender": "female"}
    yield row | {"url": f"https://shop.example/p/{number}"}


def google(number: int) -> Iterator[Row]:
    row: Row = {"id": number, "title": title(number), "description": TEXT, "link": f"https://shop.example/p/{number}"}
    row |= {"image_link": photo(number), "availability": "in stock", "price": "49.90 EUR", "brand": "Atelier"}
    yield row | {"color": "Black", "product_type": "Women > New in", "google_product_category": 1604}


def shopify(number: int) -> Iterator[Row]:
    row: Row = {"Title": title(number), "Body (HTML)": TEXT, "Vendor": "Atelier", "Tags": "Women, New, Cotton"}
    row |= {"Status": "active", "Option1 Name": "Color", "Option2 Name": "Size", "Image Src": photo(number)}
    for colour, size in VARIANTS:
        row |= {"Handle": f"p{number}", "Option1 Value": colour, "Option2 Value": size, "Variant Price": 49.9}
        row |= {"Variant SKU": f"{number}-{colour}-{size}", "Variant Inventory Tracker": "shopify"}
        yield row | {"Variant Inventory Qty": 3, "Variant Image": photo(number, colour)}
        row = {}


def inventory(number: int) -> Iterator[Row]:
    for colour, size in VARIANTS:
        row: Row = {"Handle": f"p{number}", "Option1 Name": "Color", "Option1 Value": colour, "Option2 Name": "Size"}
        yield row | {"Option2 Value": size, "Location": "Store", "Available (not editable)": number % 3}


def orders(number: int) -> Iterator[Row]:
    for other in [number // 2, number // 3]:
        yield {"Name": f"#{number}", "Lineitem name": title(other), "Lineitem sku": f"{other}-Moss-M"}


def products_json(number: int) -> Iterator[Row]:
    """A product counts as one row, so it has one colour."""
    variants = [
        {"id": 10 * number + at, "option1": colour, "option2": size, "available": True, "price": "49.90"}
        for at, (colour, size) in enumerate(VARIANTS[:2])
    ]
    row: Row = {"handle": f"p{number}", "title": title(number), "body_html": TEXT, "vendor": "Atelier"}
    row |= {"tags": ["Women", "New", "Cotton"], "variants": variants, "images": [{"src": photo(number)}]}
    yield row | {"options": [{"name": "Color"}, {"name": "Size"}]}


def woocommerce(number: int) -> Iterator[Row]:
    shared: Row = {"Published": 1, "In stock?": 1, "Attribute 1 name": "Color", "Attribute 2 name": "Size"}
    row: Row = {"ID": 10 * number, "Type": "variable", "Name": title(number), "Description": TEXT}
    yield shared | row | {"Categories": "Women > New in", "Images": photo(number), "Cross-sells": f"id:{number // 2}0"}
    for at, (colour, size) in enumerate(VARIANTS, 1):
        row = {"ID": 10 * number + at, "Type": "variation", "Parent": f"id:{10 * number}", "Regular price": 49.9}
        yield shared | row | {"Attribute 1 value(s)": colour, "Attribute 2 value(s)": size}


def magento(number: int) -> Iterator[Row]:
    shared: Row = {"name": title(number), "description": TEXT, "product_online": 1, "price": 49.9, "is_in_stock": 1}
    shared |= {"base_image": f"/m/{number}.jpg", "categories": "Default Category/Women/New in"}
    for colour, size in VARIANTS:
        yield shared | {"sku": f"{number}-{colour}-{size}", "product_type": "simple"}
    variations = "|".join(f"sku={number}-{colour}-{size},size={size},color={colour}" for colour, size in VARIANTS)
    row: Row = {"sku": number, "product_type": "configurable", "configurable_variations": variations}
    yield shared | row | {"crosssell_skus": number // 2}


def wix(number: int) -> Iterator[Row]:
    row: Row = {"handleId": f"p{number}", "fieldType": "Product", "name": title(number), "description": TEXT}
    row |= {"productImageUrl": f"{number}~mv2.jpg", "collection": "Women;New in", "price": 49.9}
    yield row | {"productOptionName1": "Color", "productOptionName2": "Size"}
    for colour, size in VARIANTS:
        row = {"handleId": f"p{number}", "fieldType": "Variant", "inventory": "InStock"}
        yield row | {"productOptionDescription1": colour, "productOptionDescription2": size}


def write(path: Path, product: Callable[[int], Iterator[Row]], count: int) -> Path:
    rows = [row for number in range(1, count // len(list(product(1))) + 1) for row in product(number)]
    columns = list(dict.fromkeys(name for row in rows[:5] for name in row))
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            table = csv.DictWriter(file, columns)
            table.writeheader()
            table.writerows(rows)
    elif path.suffix == ".json":
        path.write_text(json.dumps({"products": rows}))
    elif path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path, {"constant_memory": True, "strings_to_urls": False}) as book:
            sheet = book.add_worksheet()
            for at, cells in enumerate([columns, *(list(row.values()) for row in rows)]):
                sheet.write_row(at, 0, cells)
    else:
        items = ("".join(f"<g:{name}><![CDATA[{cell}]]></g:{name}>" for name, cell in row.items()) for row in rows)
        text = f"<rss><channel>{''.join(f'<item>{item}</item>\n' for item in items)}</channel></rss>"
        path.write_bytes(gzip.compress(text.encode(), 1))
    return path


FILES = {
    "table.csv": plain,
    "table.xlsx": plain,
    "google.csv": google,
    "google.xml.gz": google,
    "shopify.csv": shopify,
    "inventory.csv": inventory,
    "orders.csv": orders,
    "products.json": products_json,
    "woocommerce.csv": woocommerce,
    "magento.csv": magento,
    "wix.csv": wix,
}


def main(program: str, counts: list[int]) -> None:
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            seconds = {}
            for name, product in FILES.items():
                path = write(Path(folder, name), product, count)
                data = Path(folder, "data", "shopify.csv" if product in (inventory, orders) else name)
                started = time.perf_counter()
                subprocess.run([program, "import", "--data-dir", data, path], check=True, capture_output=True)
                seconds[name] = time.perf_counter() - started
                print(f"{count:8} rows  {name:16} {seconds[name]:6.2f} s  {seconds['table.csv'] / seconds[name]:.2f}")


if __name__ == "__main__":
    main(sys.argv[1], [int(count) for count in sys.argv[2:]] or [10_000, 100_000])
