"""Writes registry.json: records as Confluent's Python client serializes them, and the registry's answers about them.

    pip install 'confluent-kafka[avro,protobuf,json,schemaregistry]' grpcio-tools
    python tests/records/write.py http://127.0.0.1:8081

The registry must be empty. The tests send these records through a broker, and give the answers from loopback.
"""

import base64
import importlib
import json
import sys
import tempfile
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import confluent_kafka
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from grpc_tools import protoc

URL = sys.argv[1]
REGISTRY = SchemaRegistryClient({"url": URL})
CHANGED = datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)

PROTO = """
syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "cost.proto";
message Key { string sku = 1; }
message Catalog {
  map<string, string> labels = 1;
  message Product {
    enum Shelf { TOPS = 0; SHOES = 1; }
    string photo = 1;
    Shelf shelf = 2;
    oneof naming { string name = 3; int32 model = 4; }
    Cost cost = 5;
    int64 quantity = 6;
    google.protobuf.Timestamp changed = 7;
    google.protobuf.StringValue brand = 8;
  }
}
"""
COST = 'syntax = "proto3"; package shop; message Cost { float amount = 1; }'


def record(name: str, fields: dict[str, object]) -> dict[str, object]:
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def avro() -> list[tuple[object, ...]]:
    cost = record("shop.Cost", {"amount": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}})
    REGISTRY.register_schema("cost", Schema(json.dumps(cost), "AVRO"))
    fields = {
        "photo": "string",
        "shelf": {"type": "enum", "name": "Shelf", "symbols": ["TOPS", "SHOES"]},
        "name": ["null", "string"],
        "cost": ["null", "shop.Cost"],
        "quantity": "long",
        "changed": {"type": "long", "logicalType": "timestamp-micros"},
    }
    references = [SchemaReference("shop.Cost", "cost", 1)]
    first, second = (
        AvroSerializer(REGISTRY, Schema(json.dumps(record("Product", version)), "AVRO", references))
        for version in [fields, {"brand": ["null", "string"]} | fields]
    )
    key = AvroSerializer(REGISTRY, json.dumps(record("Key", {"sku": "string"})))
    boot = {"photo": "a.jpg", "shelf": "SHOES", "name": "Chelsea", "cost": {"amount": Decimal("79.90")}, "quantity": 0}
    boot |= {"changed": CHANGED}
    return [
        (key, {"sku": "avro-gone"}, first, boot),
        (key, {"sku": "avro-gone"}, first, None),
        (key, {"sku": "avro"}, second, boot | {"brand": "Own"}),
    ]


def protobuf() -> list[tuple[object, ...]]:
    folder = Path(tempfile.mkdtemp())
    (folder / "product.proto").write_text(PROTO)
    (folder / "cost.proto").write_text(COST)
    standard = Path(protoc.__file__).parent / "_proto"
    protoc.main(["", f"-I{folder}", f"-I{standard}", f"--python_out={folder}", "product.proto", "cost.proto"])
    sys.path.insert(0, str(folder))
    types = importlib.import_module("product_pb2")
    boot = types.Catalog.Product(photo="a.jpg", shelf="SHOES", name="Chelsea", cost={"amount": 79.9}, changed=CHANGED)
    boot.brand.value = "Own"
    key, value = (ProtobufSerializer(kind, REGISTRY) for kind in [types.Key, types.Catalog.Product])
    return [
        (key, types.Key(sku="protobuf-gone"), value, boot),
        (key, types.Key(sku="protobuf-gone"), value, None),
        (key, types.Key(sku="protobuf"), value, boot),
    ]


def json_schema() -> list[tuple[object, ...]]:
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}
    key, value = (JSONSerializer(json.dumps(schema | {"title": name}), REGISTRY) for name in ["Key", "Item"])
    boot = {"photo": "a.jpg", "shelf": "SHOES", "name": "Chelsea", "cost": {"amount": 79.9}, "quantity": 0}
    return [(key, {"sku": "json"}, value, boot | {"changed": CHANGED.isoformat(), "brand": "Own"})]


def own_events() -> list[tuple[object, ...]]:
    optional = {"image": ["null", "string"], "items": ["null", {"type": "array", "items": "string"}]}
    value = AvroSerializer(REGISTRY, json.dumps(record("Event", {"type": "string", "id": "string"} | optional)))
    key = AvroSerializer(REGISTRY, '"string"')
    item = {"type": "item.upsert", "id": "own-gone", "image": "a.jpg", "items": None}
    outfit = {"type": "outfit.upsert", "id": "look", "image": None, "items": ["avro", "json"]}
    return [(key, "own-gone", value, item), (key, "own-gone", value, None), (key, "outfit:look", value, outfit)]


def answer(path: str) -> dict[str, object]:
    with urlopen(URL + path) as reply:
        return json.load(reply)


topics = {"avro": avro(), "protobuf": protobuf(), "json": json_schema(), "events": own_events()}
records, answers = [], {}
for topic, entries in topics.items():
    for write_key, key, write_value, value in entries:
        written = {
            "key": write_key(key, SerializationContext(topic, MessageField.KEY)),
            "value": write_value(value, SerializationContext(topic, MessageField.VALUE)),
        }
        for data in filter(None, written.values()):
            path = f"/schemas/ids/{int.from_bytes(data[1:5])}"
            answers[path] = answer(path)
        records.append({"topic": topic} | {k: data and base64.b64encode(data).decode() for k, data in written.items()})
for reference in [reference for found in answers.values() for reference in found.get("references") or []]:
    path = f"/subjects/{quote(reference['subject'])}/versions/{reference['version']}"
    answers[path] = answer(path)
output = {"client": f"confluent-kafka {confluent_kafka.version()}", "records": records, "answers": answers}
Path(__file__).with_name("registry.json").write_text(json.dumps(output, indent=1) + "\n")
