"""Time VGG-16 in goeswith and in PyTorch on the same device, and print the ratios.

    pip install torch torchvision pillow numpy
    python benches/vgg_pytorch.py ./goeswith-cuda photos/*.jpg

Both use random weights and need no network. On a card PyTorch runs channels-last in half precision,
eager and compiled. Its figure for the network alone has the batch on the card already, whereas
goeswith's includes the upload, the block statistics and the download. From JPEG bytes, PyTorch's
fastest network is timed behind each of its decoders.
"""

import argparse
import io
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, groupby, islice, repeat
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import interpolate
from torch.utils.data import DataLoader, Dataset
from torchvision.io import ImageReadMode, decode_jpeg

BLOCKS = [[64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3]
MEAN = [0.485, 0.456, 0.406]
DEVIATION = [0.229, 0.224, 0.225]
FRAME = (224, 224)
Network = Callable[[torch.Tensor], torch.Tensor]
# From a file to rows × columns × RGB.
Decoder = Callable[[bytes], torch.Tensor]


def pillow(file: bytes, draft: bool = False) -> torch.Tensor:
    photo = Image.open(io.BytesIO(file))
    if draft:
        # Decodes at a half, a quarter or an eighth of the size, which changes the features a little.
        photo.draft("RGB", FRAME)
    return torch.from_numpy(np.array(photo.convert("RGB").resize(FRAME, Image.Resampling.BILINEAR)))


def as_tensor(file: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(file), dtype=torch.uint8)


def resize(photos: torch.Tensor) -> torch.Tensor:
    return interpolate(photos, FRAME, mode="bilinear", antialias=True).permute(0, 2, 3, 1)


def torchvision_cpu(file: bytes) -> torch.Tensor:
    return resize(decode_jpeg(as_tensor(file), ImageReadMode.RGB)[None])[0]


CPU_DECODERS: dict[str, Decoder] = {
    "Pillow": pillow,
    "Pillow with draft": partial(pillow, draft=True),
    "torchvision on the CPU": torchvision_cpu,
}


class Photos(Dataset[torch.Tensor]):
    """The files over and over, decoded in the loader's workers."""

    def __init__(self, files: list[bytes], decode: Decoder) -> None:
        self.files = files
        self.decode = decode

    def __len__(self) -> int:
        return 10**7

    def __getitem__(self, index: int) -> torch.Tensor:
        return self.decode(self.files[index % len(self.files)])


def nvjpeg_batches(files: list[bytes], size: int, device: str) -> Iterator[torch.Tensor]:
    """Decodes and resizes on the card. Photos of one shape are resized in one call."""
    jpegs = cycle(map(as_tensor, files))
    while True:
        photos = decode_jpeg(list(islice(jpegs, size)), ImageReadMode.RGB, device)
        photos.sort(key=lambda photo: photo.shape)
        groups = groupby(photos, key=lambda photo: photo.shape)
        yield torch.cat([resize(torch.stack(list(group)).half()) for _, group in groups])


def vgg_to_fc7() -> torch.nn.Module:
    layers: list[torch.nn.Module] = []
    inputs = 3
    for block in BLOCKS:
        for outputs in block:
            layers += [torch.nn.Conv2d(inputs, outputs, 3, padding=1), torch.nn.ReLU(inplace=True)]
            inputs = outputs
        layers.append(torch.nn.MaxPool2d(2))
    dense = [torch.nn.Linear(512 * 49, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 4096), torch.nn.ReLU()]
    # Under the default initialisation activations fade to zero, and a card multiplies zeros faster.
    for layer in layers + dense:
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            torch.nn.init.kaiming_uniform_(layer.weight)
    return torch.nn.Sequential(*layers, torch.nn.Flatten(), *dense).eval()


def rate(network: Network, batches: Iterator[torch.Tensor], seconds: int, burst: int = 1) -> float:
    """Photos a second. A loader's workers deliver a `burst` of batches at once, so only whole bursts are timed."""
    # Each worker has two batches ready, which must not count as decoded in no time.
    for batch in islice(batches, 2 * burst):
        network(batch).cpu()
    photos = 0
    started = time.perf_counter()
    while time.perf_counter() - started < seconds:
        photos += sum(len(network(batch)) for batch in islice(batches, burst))
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return photos / (time.perf_counter() - started)


class Peer:
    """PyTorch on one device."""

    def __init__(self, device: str, seconds: int) -> None:
        self.device = device
        self.seconds = seconds
        self.on_card = device != "cpu"
        self.dtype = torch.float16 if self.on_card else torch.float32

    def fastest_network(self, sizes: list[int]) -> tuple[float, Network, int]:
        """The best rate of the network alone, with the network and the batch size that gave it."""
        torch.backends.cudnn.benchmark = True
        eager = vgg_to_fc7().to(self.device, self.dtype)
        eager.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
        networks: dict[str, Network] = {"eager": eager}
        if self.on_card:
            networks["compiled"] = torch.compile(eager, dynamic=False)
        trials = []
        for name, network in networks.items():
            for size in sizes:
                batch = torch.randn(size, *FRAME, 3, device=self.device, dtype=self.dtype).permute(0, 3, 1, 2)
                found = rate(network, repeat(batch), self.seconds)
                print(f"PyTorch {name}, {size} at once: {found:.1f} photos a second")
                trials.append((found, network, size))
        return max(trials, key=lambda trial: trial[0])

    def rates_from_bytes(self, network: Network, size: int, files: list[bytes], workers: int) -> dict[str, float]:
        mean = torch.tensor(MEAN, device=self.device, dtype=self.dtype)
        deviation = torch.tensor(DEVIATION, device=self.device, dtype=self.dtype)

        def from_pixels(pixels: torch.Tensor) -> torch.Tensor:
            frames = (pixels.to(self.device, non_blocking=True).to(self.dtype) / 255 - mean) / deviation
            return network(frames.contiguous().permute(0, 3, 1, 2)).to("cpu", non_blocking=True)

        rates = {}
        for name, decode in CPU_DECODERS.items():
            loader = DataLoader(Photos(files, decode), batch_size=size, num_workers=workers, pin_memory=self.on_card)
            rates[name] = rate(from_pixels, iter(loader), self.seconds, burst=workers)
        if self.on_card:
            rates["nvJPEG"] = rate(from_pixels, nvjpeg_batches(files, size, self.device), self.seconds)
        return rates


def print_ratio(work: str, own: float, peer: float) -> None:
    print(f"  {work}: goeswith {own:.1f}, PyTorch {peer:.1f}, ratio {own / peer:.2f}")


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, default=5, help="how long to take over each rate")
    parser.add_argument("goeswith", help="the binary")
    parser.add_argument("photos", nargs="+", type=Path, help="JPEG files")
    arguments = parser.parse_args()

    command = [arguments.goeswith, "bench", "--json", f"--seconds={arguments.seconds}", *arguments.photos]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    ours = report["photos_per_second"]
    for size, found in ours["network"].items():
        print(f"goeswith, {size} at once: {found:.1f} photos a second")

    peer = Peer(report["device"].split()[0], arguments.seconds)
    alone, network, size = peer.fastest_network([128, 256] if peer.on_card else [32])
    files = [path.read_bytes() for path in arguments.photos]
    from_bytes = peer.rates_from_bytes(network, size, files, report["threads"])
    print(f"Photos a second on {report['device']}, against PyTorch {torch.__version__}:")
    print_ratio("network alone", max(ours["network"].values()), alone)
    for decoder, found in from_bytes.items():
        print_ratio(f"bytes to features, against {decoder}", ours["from_bytes"], found)


if __name__ == "__main__":
    main()
