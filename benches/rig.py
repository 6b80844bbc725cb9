"""What the comparisons run on: a daemon, a Kafka topic and a photo host, all on loopback."""

import http.client
import json
import multiprocessing
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from confluent_kafka import Producer

Json = dict[str, Any]


def say(**figures: object) -> None:
    rounded = {name: float(f"{value:.4g}") if isinstance(value, float) else value for name, value in figures.items()}
    print(json.dumps(rounded), flush=True)


def timed(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def wait_until(condition: Callable[[], object], pause: float = 0.05) -> None:
    while not condition():
        time.sleep(pause)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


class Topic:
    """A new topic, which a broker that creates them on demand has once this returns."""

    def __init__(self) -> None:
        self.brokers, self.name = os.environ["TEST_KAFKA_BROKERS"], f"bench-{uuid.uuid4()}"
        self.producer = Producer({"bootstrap.servers": self.brokers, "queue.buffering.max.messages": 1_000_000})
        self.publish([{"type": "item.delete", "id": "nothing"}])

    def publish(self, events: Iterable[Json]) -> None:
        for event in events:
            self.producer.produce(self.name, json.dumps(event), event["id"])
        self.producer.flush()


class Daemon:
    def __init__(self, process: subprocess.Popen[bytes], address: str) -> None:
        self.process, self.connection = process, http.client.HTTPConnection(address)

    def ask(self, path: str, body: Json | None = None) -> Json:
        """The reply, or nothing if it is an error."""
        if self.process.poll() is not None:
            raise RuntimeError("the daemon has stopped")
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            self.connection.request(method, path, sent)
            response = self.connection.getresponse()
        except ConnectionError:
            self.connection.close()
            return {}
        text = response.read()
        return {} if response.status >= 300 else json.loads(text) if text.startswith(b"{") else {"text": text}

    def has(self, event: Json) -> bool:
        """Whether a search would find the item as `event` leaves it."""
        item = self.ask(f"/v1/items/{event['id']}")
        price = event.get("attributes", {}).get("price")
        return item.get("state") == "indexed" and price in (None, item["attributes"].get("price"))

    def wait_for(self, events: list[Json]) -> None:
        for event in reversed(events):
            wait_until(partial(self.has, event), 0.02)

    def megabytes(self) -> dict[str, int]:
        """The peak resident size, and the present one's share that is the daemon's own or is cached files."""
        lines = (line.split() for line in Path(f"/proc/{self.process.pid}/status").read_text().splitlines())
        names = {"VmHWM:": "peak_mb", "RssAnon:": "own_mb", "RssFile:": "file_mb"}
        return {names[line[0]]: int(line[1]) // 1024 for line in lines if line[0] in names}


@contextmanager
def daemon(
    program: str, data: Path, topic: Topic | None = None, photos: str = "", network: str = ""
) -> Iterator[Daemon]:
    """With default settings, but for training only when asked. It is ready, and reads any `topic`, on entry."""
    address = free_address()
    settings = {"DATA_DIR": str(data), "HTTP__LISTEN": address, "PHOTOS__HOSTS": photos, "LOG__LEVEL": "error"}
    settings |= {"TRAINING__AUTOMATIC": "false", "VISION__NETWORK": network}
    if topic:
        settings |= {"KAFKA__BROKERS": topic.brokers, "KAFKA__TOPICS": topic.name, "KAFKA__GROUP": topic.name}
    # The peers run VGG-16 alone.
    variables = {"GOESWITH_VISION__BACKBONES": "vgg16"} | dict(os.environ)
    variables |= {f"GOESWITH_{name}": value for name, value in settings.items() if value}
    with subprocess.Popen([program, "serve"], env=variables) as process:
        try:
            running = Daemon(process, address)
            wait_until(lambda: running.ask("/health/ready"))
            if topic:
                topic.publish([{"type": "item.upsert", "id": topic.name, "category": "none", "image": "refused"}])
                wait_until(lambda: running.ask(f"/v1/items/{topic.name}").get("state") == "failed")
            yield running
        finally:
            process.terminate()


class Photos(SimpleHTTPRequestHandler):
    """A query string is appended to the file, which gives the same picture other bytes."""

    protocol_version, disable_nagle_algorithm, latency = "HTTP/1.1", True, 0.0

    def do_GET(self) -> None:
        time.sleep(self.latency)
        photo = Path(self.translate_path(self.path)).read_bytes() + self.path.partition("?")[2].encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(photo), photo))


@contextmanager
def photo_host(folder: Path, latency: float = 0.0) -> Iterator[str]:
    Photos.latency, ThreadingHTTPServer.request_queue_size = latency, 1024
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Photos, directory=str(folder))) as server:
        server.handle_error = lambda *_: None  # type: ignore[method-assign]
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            process.kill()


def upserts(host: str, photos: list[Path], count: int) -> list[Json]:
    """New items, no two with the same bytes."""
    run = uuid.uuid4().hex[:8]
    images = (f"http://{host}/{photos[number % len(photos)].name}?{run}{number}" for number in range(count))
    return [
        {"type": "item.upsert", "id": f"{run}-{number}", "category": "new", "image": image}
        for number, image in enumerate(images)
    ]
