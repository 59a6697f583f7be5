"""One or more networks whose features are joined, and the threads that run them."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pathfeat.catalogue import find_spec
from pathfeat.devices import choose_devices, choose_precision
from pathfeat.errors import PathfeatError
from pathfeat.network import Network

Batches = list[Future[NDArray[np.float32]]]
Submit = Callable[[Callable[[slice], NDArray[np.float32]], int], Batches]


@dataclass(frozen=True)
class Encoder:
    networks: tuple[Network, ...]
    asked_device: str = "auto"

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the same encoder on devices of its own."""
        files = {net.spec.name: net.weights_file.absolute() for net in self.networks if net.weights_file}
        return _reload, (self.keys, self.name, files, self.asked_device, self.precision)

    @property
    def keys(self) -> list[str]:
        return [network.key for network in self.networks]

    @property
    def name(self) -> str:
        return "+".join(network.spec.name for network in self.networks)

    @property
    def width(self) -> int:
        return sum(network.width for network in self.networks)

    @property
    def device(self) -> torch.device:
        return self.networks[0].device

    @property
    def precision(self) -> str:
        return self.networks[0].precision

    @property
    def batch(self) -> int:
        return max(network.engine.batch for network in self.networks)

    @property
    def threads(self) -> int:
        return max(network.engine.threads for network in self.networks)

    @property
    def weights_sha256(self) -> dict[str, str]:
        return {network.spec.name: network.sha256 for network in self.networks}

    def encode(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        """(N, H, W, 3) uint8 RGB patches to (N, width) features."""
        if patches.dtype != np.uint8 or patches.ndim != 4 or patches.shape[3] != 3:
            raise PathfeatError(f"Patches must be uint8 (N, H, W, 3), not {patches.dtype} {patches.shape}.")
        with self.workers() as submit:
            batches = submit(lambda rows: np.hstack([net(patches[rows]) for net in self.networks]), len(patches))
            return gather(batches, self.width)

    @contextmanager
    def workers(self) -> Iterator[Submit]:
        """`submit(work, count)` runs `work(rows)` in the background, for each batch of `count` rows."""
        cores, size = torch.get_num_threads(), self.batch
        pool = ThreadPoolExecutor(self.threads, initializer=_use_one_core)
        try:
            yield lambda work, count: [pool.submit(work, slice(i, i + size)) for i in range(0, count, size)]
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(cores)


def _use_one_core() -> None:
    torch.get_num_threads()  # A thread's first call applies the process's setting, which would undo ours.
    torch.set_num_threads(1)


def gather(batches: Batches, width: int) -> NDArray[np.float32]:
    return np.concatenate([np.empty((0, width), np.float32), *(batch.result() for batch in batches)])


def load_encoder(
    name: str = "resnet50",
    weights: Mapping[str, Path] | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Encoder:
    """Load an encoder of the catalogue, a timm model, or several joined by `+`.

    `weights` gives local files by encoder name. Other weights come from the hub or its cache.
    """
    names, weights = [part.strip() for part in name.split("+")], weights or {}
    if len(set(names)) < len(names):
        raise PathfeatError(f"{name} names an encoder twice. Give each once.")
    if strays := set(weights) - set(names):
        raise PathfeatError(f"Weights were given for {', '.join(strays)}, but the encoder is {name}.")
    chosen = choose_devices(device, precision)
    precision = choose_precision(precision, chosen[0])
    return Encoder(tuple(Network(find_spec(part), weights.get(part), chosen, precision) for part in names), device)


def _reload(keys: list[str], *arguments: Any) -> Encoder:
    encoder = load_encoder(*arguments)
    if encoder.keys != keys:
        raise PathfeatError(f"A worker's encoder is {encoder.keys}, not {keys}. Give every machine the same weights.")
    return encoder
