"""Flood a daemon in each of several ways, and print a line of JSON with what an ordinary caller sees meanwhile.

Each flood gets a new daemon on a copy of the catalog, which is killed if it passes the cap on memory.
"""

import argparse
import http.client
import itertools
import json
import multiprocessing
import random
import resource
import shutil
import socket
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from rig import Daemon, Json, daemon, photo_host, say, upserts

HUGE_PHOTO = Path(__file__).parent.parent / "tests/photos/plain-7900.avif"
PATIENCE = 30


def send(address: str, path: str, body: bytes | None, patience: float = PATIENCE) -> int:
    """The status, or 0 if there is no reply in time."""
    with closing(http.client.HTTPConnection(address, timeout=patience)) as connection, suppress(OSError):
        connection.request("GET" if body is None else "POST", path, body)
        reply = connection.getresponse()
        reply.read()
        return reply.status
    return 0


def encoded(value: object) -> bytes:
    return json.dumps(value).encode()


class Floods:
    """Each method but the helpers keeps up one flood until its process is killed."""

    def __init__(self, address: str, items: list[str], categories: list[str]) -> None:
        self.address, self.items = address, items
        self.categories = (categories + [f"other-{number}" for number in range(100)])[:100]

    def hold(self, connections: int, sent: bytes) -> None:
        host, port = self.address.split(":")
        while True:
            held = [socket.create_connection((host, int(port))) for _ in range(connections)]
            for connection in held:
                with suppress(OSError):
                    connection.sendall(sent)
            time.sleep(9)

    def repeat(self, callers: int, path: str, body: Callable[[], bytes], patience: float = PATIENCE) -> None:
        def call() -> None:
            while True:
                if send(self.address, path, body(), patience) != 200:
                    time.sleep(0.5)

        for _ in range(callers):
            threading.Thread(target=call).start()
        threading.Event().wait()

    def repeat_same(self, callers: int, path: str, body: bytes, patience: float = PATIENCE) -> None:
        self.repeat(callers, path, lambda: body, patience)

    def host_with_photos(self, handler: type[BaseHTTPRequestHandler], name: str) -> None:
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever).start()
        send(self.address, "/v1/events", encoded(upserts(f"127.0.0.1:{server.server_port}", [Path(name)], 500)))

    def nothing(self) -> None:
        threading.Event().wait()

    def idle_connections(self) -> None:
        self.hold(3000, b"")

    def stalled_uploads(self) -> None:
        self.hold(32, b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16777216\r\n\r\n[")

    def stalled_queries(self) -> None:
        self.hold(1000, b"POST /v1/matches HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{")

    def long_filters(self) -> None:
        wanted = {f"a{name}": list(range(1000)) for name in range(32)}
        query = {"items": self.items[:1], "categories": self.categories, "filter": wanted}
        self.repeat_same(4, "/v1/matches", encoded(query))

    def longest_legal_filters(self) -> None:
        query = {"items": self.items[:1], "filter": {"price": list(range(1000)), "size": list(range(900))}}
        self.repeat_same(8, "/v1/matches", encoded(query))

    def large_baskets(self, patience: float = PATIENCE) -> None:
        query = {"items": self.items[:100], "categories": self.categories, "limit": 500}
        self.repeat_same(8, "/v1/matches", encoded(query), patience)

    def abandoned_baskets(self) -> None:
        self.large_baskets(patience=0.2)

    def large_looks(self) -> None:
        query = {"items": self.items[:10], "slots": self.categories[:10], "limit": 20, "rules": {"group": False}}
        self.repeat_same(8, "/v1/looks", encoded(query))

    def huge_bodies(self) -> None:
        self.repeat_same(4, "/v1/matches", b'{"items": ["a"], "filter": {"a": [' + b'{"":0},' * 2_300_000 + b"0]}}")

    def huge_patches(self) -> None:
        def request() -> bytes:
            item = f"patched-{next(numbers)}"
            names = ({f"name-{patch}-{name}": 1 for name in range(2000)} for patch in range(100))
            return encoded([{"type": "item.patch", "id": item, "attributes": each} for each in names])

        numbers = itertools.count()
        self.repeat(1, "/v1/events", request)

    def huge_photos(self) -> None:
        self.repeat_same(25, "/v1/photos/matches", HUGE_PHOTO.read_bytes())

    def silent_hosts(self) -> None:
        for _ in range(80):
            self.host_with_photos(Silent, "silent.jpg")
        self.nothing()

    def throttling_host(self) -> None:
        self.host_with_photos(Throttling, "throttled.jpg")
        self.nothing()


class Silent(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        threading.Event().wait()


class Throttling(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.wfile.write(b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 5\r\nContent-Length: 0\r\n\r\n")


FLOODS = """nothing idle_connections stalled_uploads stalled_queries long_filters longest_legal_filters large_baskets
    abandoned_baskets large_looks huge_bodies huge_patches huge_photos silent_hosts throttling_host""".split()


@contextmanager
def capped(running: Daemon, cap: int) -> Iterator[list[int]]:
    """Yields the megabytes that the daemon holds, as they are sampled."""
    samples, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            samples.append(running.megabytes().get("own_mb", 0))
            if samples[-1] > cap:
                running.process.kill()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


class OrdinaryCaller:
    def __init__(self, address: str, items: list[str], photos: list[Path], host: str) -> None:
        self.address, self.items, self.photos, self.host = address, items, photos, host
        self.random, self.failures = random.Random(0), 0

    def call(self, path: str, body: bytes | None = None) -> None:
        self.failures += send(self.address, path, body) != 200

    def query(self) -> None:
        self.call("/v1/matches", encoded({"items": [self.random.choice(self.items)]}))

    def patch(self) -> None:
        event = {"type": "item.patch", "id": self.random.choice(self.items), "attributes": {"price": time.time() % 99}}
        self.call("/v1/events", encoded(event))

    def status(self) -> None:
        self.call("/v1/status")

    def photo(self) -> None:
        self.call("/v1/photos/matches", self.random.choice(self.photos).read_bytes())

    def new_item(self) -> None:
        """Until its photo is encoded."""
        events, deadline = upserts(self.host, self.photos, 1), time.monotonic() + PATIENCE
        self.call("/v1/events", encoded(events))
        while send(self.address, f"/v1/items/{events[0]['id']}/photo", None) == 404 and time.monotonic() < deadline:
            time.sleep(0.01)

    def measure(self, seconds: float) -> Json:
        """Twenty queries, then one of each other kind of request, and so on."""
        turn = [self.query] * 20 + [self.status, self.patch, self.photo, self.new_item]
        times: dict[str, list[float]] = {request.__name__: [] for request in turn}
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for request in turn:
                started = time.perf_counter()
                request()
                times[request.__name__].append(1000 * (time.perf_counter() - started))
                time.sleep(0.005)
        figures: Json = {f"{name}_ms": median(taken) for name, taken in times.items()}
        return figures | {"query_p99_ms": quantiles(times["query"], n=100)[98], "failures": self.failures}


def run(flood: str, options: argparse.Namespace, data: Path, host: str) -> None:
    with closing(sqlite3.connect(data / "catalog.sqlite")) as db:
        items = [id for (id,) in db.execute("SELECT id FROM items WHERE photo_hash IS NOT NULL AND present = 1")]
        categories = [name for (name,) in db.execute("SELECT name FROM categories")]
    with daemon(options.goeswith, data, photos="127.0.0.1") as running:
        address = f"{running.connection.host}:{running.connection.port}"
        caller = OrdinaryCaller(address, items, sorted(options.photos.glob("*.jpg")), host)
        caller.measure(1)
        work = getattr(Floods(address, items, categories), flood)
        flooder = multiprocessing.get_context("fork").Process(target=work)
        flooder.start()
        try:
            with capped(running, options.cap_mb) as megabytes:
                time.sleep(2)
                figures = caller.measure(options.seconds)
        finally:
            flooder.kill()
        if max(megabytes) > options.cap_mb:
            figures = {"killed": True}
        say(flood=flood, **figures, peak_mb=max(megabytes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--goeswith", default="target/release/goeswith", help="the binary")
    parser.add_argument("--catalog", type=Path, required=True, help="a data folder that is encoded and trained")
    parser.add_argument("--photos", type=Path, required=True, help="a folder of JPEGs")
    parser.add_argument("--cap-mb", type=int, default=1024, help="for the daemon's own memory, without cached files")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("floods", nargs="*", choices=FLOODS, help="by default, all")
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with photo_host(options.photos) as host:
        for flood in options.floods or FLOODS:
            with TemporaryDirectory() as scratch:
                data = Path(scratch)
                shutil.copy(options.catalog / "catalog.sqlite", data)
                run(flood, options, data, host)


if __name__ == "__main__":
    main()
