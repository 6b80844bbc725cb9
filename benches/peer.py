"""The plain Python way: confluent-kafka, Pillow, PyTorch, and Qdrant's engine in process, which spares it a server."""

import io
import json
import time
import urllib.request
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import qdrant_edge as qdrant
from confluent_kafka import Consumer
from PIL import Image
from rig import Json, Topic


def point_id(item: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, item))


def frame(file: bytes, draft: bool = False) -> Image.Image:
    photo = Image.open(io.BytesIO(file))
    if draft:
        photo.draft("RGB", (224, 224))
    return (photo if photo.mode == "RGB" else photo.convert("RGB")).resize((224, 224), Image.Resampling.BILINEAR)


def consume(events: list[Json], batch_size: int, write: Callable[[list[Json]], None]) -> float:
    """Events a second, from the first being published to the last being durable."""
    topic = Topic()
    consumer = Consumer({"bootstrap.servers": topic.brokers, "group.id": topic.name, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic.name])
    consumer.poll()
    started, left = time.perf_counter(), len(events)
    topic.publish(events)
    while left:
        batch = [json.loads(record.value() or b"") for record in consumer.consume(min(batch_size, left))]
        write(batch)
        left -= len(batch)
    seconds = time.perf_counter() - started
    consumer.close()
    return len(events) / seconds


def photo_rate(events: list[Json], folder: Path) -> float:
    import torch
    from vgg_pytorch import DEVIATION, MEAN, vgg_to_fc7

    network = vgg_to_fc7()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
    projection = torch.randn(4096, 128)
    vectors = {"style": qdrant.EdgeVectorParams(size=128, distance=qdrant.Distance.Dot)}
    shard = qdrant.EdgeShard.create(str(folder), qdrant.EdgeConfig(vectors=vectors))

    def write(batch: list[Json]) -> None:
        frames = pool.map(lambda event: np.array(frame(urllib.request.urlopen(event["image"]).read())), batch)
        pixels = (torch.from_numpy(np.stack(list(frames))) / 255 - torch.tensor(MEAN)) / torch.tensor(DEVIATION)
        styles = (network(pixels.permute(0, 3, 1, 2)) @ projection).tolist()
        pairs = zip(batch, styles, strict=True)
        points = [qdrant.Point(point_id(event["id"]), {"style": style}, event) for event, style in pairs]
        shard.update(qdrant.UpdateOperation.upsert_points(points))
        shard.flush()

    with ThreadPoolExecutor(32) as pool, torch.inference_mode():
        write(events[:32])
        rate = consume(events[32:], 32, write)
    shard.close()
    return rate


def patch_rate(events: list[Json], shard: qdrant.EdgeShard, batch_size: int) -> float:
    def write(batch: list[Json]) -> None:
        for event in batch:
            patch = qdrant.UpdateOperation.set_payload([point_id(event["id"])], event["attributes"], "attributes")
            shard.update(patch)
        shard.flush()

    return consume(events, batch_size, write)
