"""Time each stage of goeswith beside its peer, and print a line of JSON for each figure.

docs/performance.md has the commands. The stages that take a catalog change it, so give them a copy.
"""

import argparse
import gc
import json
import os
import random
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import mean, median, quantiles
from tempfile import TemporaryDirectory

import peer
import qdrant_edge as qdrant
from rig import Daemon, Json, Topic, daemon, photo_host, say, timed, upserts, wait_until

MAX_PRICE = 150


class Stages:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.goeswith, self.helper, self.catalog = options.goeswith, options.stages, options.catalog
        self.folder, self.photos = options.photos, sorted(options.photos.glob("*.jpg"))
        self.scratch, self.random = scratch, random.Random(0)

    def decode(self) -> None:
        own = float(subprocess.check_output([self.helper, "decode", *self.photos]))
        files = [path.read_bytes() for path in self.photos]
        for draft in (False, True):
            passes = [sum(timed(peer.frame, file, draft) for file in files) for _ in range(5)]
            pillow = 1000 * median(passes) / len(files)
            say(stage="decode", draft=draft, ms=own, pillow_ms=pillow, ratio=pillow / own)

    def pipeline(self) -> None:
        """A thousand photos: by `embed`, then from Kafka to searchable."""
        photos = self.photos[:1000]
        command = [self.goeswith, "embed", "--out", self.scratch / "features.npy", *photos]
        embed = len(photos) / timed(subprocess.check_call, command)
        say(stage="embed", photos_per_s=embed)
        for latency in (0.0, 0.2):
            rate = self.photo_rate(latency, len(photos))
            with photo_host(self.folder, latency) as host, TemporaryDirectory() as folder:
                python = peer.photo_rate(upserts(host, photos, 224), Path(folder))
            say(stage="pipeline", latency=latency, per_s=rate, of_embed=rate / embed, peer=python, ratio=rate / python)

    def feed(self) -> None:
        """The same with a stand-in for the network: what the rest could feed to a card."""
        for latency in (0.0, 0.2):
            say(stage="feed", latency=latency, per_s=self.photo_rate(latency, 4000, network="tiny"))

    def photo_rate(self, latency: float, count: int, network: str = "fast") -> float:
        topic = Topic()
        with photo_host(self.folder, latency) as host, TemporaryDirectory() as data:
            with daemon(self.goeswith, Path(data), topic, host, network) as running:
                events, started = upserts(host, self.photos, count), time.perf_counter()
                topic.publish(events)
                wait_until(lambda: running.ask("/v1/status")["items"]["indexed"] == count, 0.1)
                return count / (time.perf_counter() - started)

    def items(self) -> list[tuple[str, str, Json]]:
        with closing(sqlite3.connect(self.catalog / "catalog.sqlite")) as db:
            select = "SELECT id, category, attributes FROM items WHERE photo_hash IS NOT NULL AND photo_host = ''"
            return [(id, category, json.loads(attributes)) for id, category, attributes in db.execute(select)]

    def shard(self) -> Path:
        """The engine's files of the daemon's newest index."""
        newest = max((self.catalog / "index").glob("*/state-2.json"), key=lambda state: state.stat().st_mtime)
        return Path(newest.parent, str(json.loads(newest.read_text())["generation"]))

    def index(self) -> None:
        """Builds the index from nothing, and starts again with it."""
        shutil.rmtree(self.catalog / "index", ignore_errors=True)
        for stage in ("index", "start"):
            started = time.perf_counter()
            with daemon(self.goeswith, self.catalog) as running:
                ready, status = time.perf_counter() - started, 1000 * timed(running.ask, "/v1/status")
                say(stage=stage, seconds=ready, status_ms=status, **running.megabytes())

    def retrain(self) -> None:
        with daemon(self.goeswith, self.catalog) as running:
            started = time.perf_counter()
            running.ask("/v1/models", {})
            pause = 0.2 + 20 * timed(running.ask, "/v1/status")
            wait_until(lambda: not running.ask("/v1/status")["model"]["training"], pause)
            model = running.ask("/v1/models")["models"][0]
            fit, whole = model["seconds"], time.perf_counter() - started
            say(stage="retrain", seconds=fit, reindex=whole - fit, state=model["state"], **running.megabytes())

    def requests(self, items: list[tuple[str, str, Json]], count: int) -> list[Json]:
        """For random items, in categories drawn by their size."""
        pairs = (self.random.sample(items, 2) for _ in range(2 * count))
        price = {"price": {"lte": MAX_PRICE}}
        return [{"items": [a[0]], "categories": [b[1]], "filter": price} for a, b in pairs if a[1] != b[1]][:count]

    def queries(self) -> None:
        items = self.items()
        requests = self.requests(items, 500)
        bare = subprocess.check_output([self.helper, "bare", self.shard()], input=json.dumps(requests).encode())
        ids, points = map(float, bare.split())
        with daemon(self.goeswith, self.catalog) as running:
            own = median([latencies(running, requests) for _ in range(2)][1])
            say(stage="matches", ms=own, bare_ms=points, ratio=own / points, ids_ms=ids, ids_ratio=own / ids)
            whole = [{"items": request["items"]} for request in requests[:100]]
            pairs = [{"pairs": [[a[0], b[0]] for a, b in self.pairs(items)]} for _ in range(10)]
            say(
                all_categories_ms=median(latencies(running, whole)),
                looks_ms=median(latencies(running, whole[:30], "/v1/looks")),
                thousand_scores_ms=median(latencies(running, pairs, "/v1/scores")),
            )
            checked = requests[: max(10, 3_000_000 // len(items))]
            say(stage="top ten", queries=len(checked), found=mean(recall(running, items, one) for one in checked))

    def pairs(self, items: list[tuple[str, str, Json]]) -> list[list[tuple[str, str, Json]]]:
        return [self.random.sample(items, 2) for _ in range(1000)]

    def load(self) -> None:
        """Queries when idle, behind a backlog of photos, and while training too."""
        requests, topic = self.requests(self.items(), 1000), Topic()
        with photo_host(self.folder) as host, daemon(self.goeswith, self.catalog, topic, host) as running:
            latencies(running, requests)
            idle = p99(latencies(running, requests, pause=0.01))
            say(stage="idle", p99_ms=idle, **running.megabytes())
            with backlog(running, topic, upserts(host, self.photos, 50_000)):
                for stage in ("encoding", "encoding and training"):
                    busy = p99(latencies(running, requests, pause=0.01))
                    training = running.ask("/v1/status")["model"]["training"]
                    say(stage=stage, p99_ms=busy, ratio=busy / idle, training=training, **running.megabytes())
                    running.ask("/v1/models", {})
        with closing(sqlite3.connect(self.catalog / "catalog.sqlite")) as db, db:
            db.execute("UPDATE meta SET retrains_done = retrains_asked")

    def backlogs(self) -> None:
        """Memory while encoding, by the number of photos that wait."""
        for count in (3000, 300_000):
            topic = Topic()
            with photo_host(self.folder) as host, TemporaryDirectory() as data:
                with daemon(self.goeswith, Path(data), topic, host) as running:
                    queue(running, topic, upserts(host, self.photos, count))
                    time.sleep(15)
                    say(stage="backlog", photos=count, **running.megabytes())

    def patches(self) -> None:
        items, topic = self.items(), Topic()

        def events() -> list[Json]:
            chosen = self.random.sample(items, min(len(items), 30_000))
            changes = ({"price": self.random.uniform(5, 200), "in_stock": self.random.random() < 0.85} for _ in chosen)
            return [{"type": "item.patch", "id": item[0], "attributes": next(changes)} for item in chosen]

        def rate() -> float:
            sent, started = events(), time.perf_counter()
            topic.publish(sent)
            running.wait_for(sent[-30:])
            return len(sent) / (time.perf_counter() - started)

        with closing(qdrant.EdgeShard.load(str(shutil.copytree(self.shard(), self.scratch / "shard")))) as shard:
            os.sync()
            python = max(peer.patch_rate(events(), shard, size) for size in (1000, 8000))
        with photo_host(self.folder) as host, daemon(self.goeswith, self.catalog, topic, host) as running:
            alone = rate()
            with backlog(running, topic, upserts(host, self.photos, 20_000)):
                say(stage="patches", per_s=alone, peer=python, ratio=alone / python, behind_photos=rate())

    def arrival(self) -> None:
        """One new item on an idle daemon."""
        report = json.loads(subprocess.check_output([self.helper, "forward", self.photos[0]]))
        topic, query, seconds = Topic(), self.items()[0][0], []
        with photo_host(self.folder) as host, daemon(self.goeswith, self.catalog, topic, host) as running:
            for event in upserts(host, self.photos, 30):
                time.sleep(0.3 + self.random.random() / 2)
                request, started = {"items": [query], "categories": [event["id"]]}, time.perf_counter()
                topic.publish([event | {"category": event["id"]}])
                # Asking sooner would only take the cores from the network.
                time.sleep(report / 1000)
                while not running.ask("/v1/matches", request)["matches"]:
                    time.sleep(0.002)
                seconds.append(time.perf_counter() - started)
        say(stage="arrival", ms=1000 * median(seconds), forward_ms=report, ratio=1000 * median(seconds) / report)

    def imports(self) -> None:
        for count in (10_000, 100_000, 1_000_000):
            rows = (f"sku-{at},c{at % 12},https://cdn.example/{at}.jpg,{at % 200}.90,true\n" for at in range(count))
            with TemporaryDirectory(dir=self.scratch) as data, open(Path(data, "items.csv"), "w") as table:
                table.writelines(["id,category,image,price,in_stock\n", *rows])
                table.flush()
                command = [self.goeswith, "import", "--data-dir", data, table.name]
                say(stage="import", items=count, per_s=count / timed(subprocess.check_output, command))


def queue(running: Daemon, topic: Topic, events: list[Json]) -> None:
    topic.publish(events)
    wait_until(lambda: all(running.ask(f"/v1/items/{event['id']}") for event in events[-30:]))


@contextmanager
def backlog(running: Daemon, topic: Topic, events: list[Json]) -> Iterator[None]:
    queue(running, topic, events)
    yield
    topic.publish({"type": "item.delete", "id": event["id"], "purge": True} for event in events)
    wait_until(lambda: not any(running.ask(f"/v1/items/{event['id']}") for event in events[-30:]))


def latencies(running: Daemon, requests: list[Json], path: str = "/v1/matches", pause: float = 0.0) -> list[float]:
    times = []
    for request in requests:
        time.sleep(pause)
        started = time.perf_counter()
        reply = running.ask(path, request)
        times.append(1000 * (time.perf_counter() - started))
        if not reply or ("filter" in request and len(reply["matches"]) < 10):
            raise RuntimeError(f"{path} gave {reply} for {request}")
    return times


def p99(times: list[float]) -> float:
    return quantiles(times, n=100)[98]


def recall(running: Daemon, items: list[tuple[str, str, Json]], request: Json) -> float:
    """The share of the ten best by /v1/scores, over all that pass the filter, that /v1/matches finds."""
    rivals = [
        id
        for id, category, attributes in items
        if category == request["categories"][0]
        and attributes.get("price", MAX_PRICE + 1) <= MAX_PRICE
        and attributes.get("in_stock", True)
    ]
    scores = []
    for first in range(0, len(rivals), 1000):
        pairs = [[request["items"][0], rival] for rival in rivals[first : first + 1000]]
        scores += running.ask("/v1/scores", {"pairs": pairs})["scores"]
    best = {id for _, id in sorted(zip(scores, rivals, strict=True))[-10:]}
    return len(best & {match["id"] for match in running.ask("/v1/matches", request)["matches"]}) / len(best)


def main() -> None:
    names = "decode pipeline feed backlogs imports index queries arrival load patches retrain".split()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--goeswith", default="target/release/goeswith", help="the binary")
    parser.add_argument("--stages", required=True, help="the binary of benches/stages.rs")
    parser.add_argument("--photos", type=Path, required=True, help="a folder of JPEGs")
    parser.add_argument("--catalog", type=Path, help="a data folder, for `index` and the stages after it")
    parser.add_argument("stage", nargs="+", choices=names)
    options = parser.parse_args()
    # A collection over a million rows would count as the daemon's latency.
    gc.disable()
    with TemporaryDirectory() as scratch:
        for stage in options.stage:
            getattr(Stages(options, Path(scratch)), stage)()


if __name__ == "__main__":
    main()
