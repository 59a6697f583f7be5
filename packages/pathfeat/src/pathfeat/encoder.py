"""One or more networks whose features are joined, and the threads that run them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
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
from pathfeat.spec import EncoderSpec

EncoderChoice = str | torch.nn.Module | EncoderSpec
Batches = list[Future[NDArray[np.float32]]]
Submit = Callable[[Callable[[slice], NDArray[np.float32]], int], Batches]


@dataclass(frozen=True)
class Encoder:
    networks: tuple[Network, ...]
    asked_device: str = "auto"
    asked_cells: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the same encoder on devices of its own."""
        files = {net.spec.name: net.weights_file.absolute() for net in self.networks if net.weights_file}
        specs = [network.spec for network in self.networks]
        return _reload, (self.keys, specs, files, self.asked_device, self.precision, self.asked_cells)

    @property
    def keys(self) -> list[str]:
        return [network.key for network in self.networks]

    @property
    def name(self) -> str:
        return "+".join(network.spec.name for network in self.networks)

    @property
    def specs(self) -> dict[str, dict[str, Any]]:
        """For a model to store and check: all that decides each network's features, but for weights and precision."""
        return {network.spec.name: network.spec.description for network in self.networks}

    @property
    def cells(self) -> int | None:
        """How many cells lie along a patch's side: as many as were asked for, or 1 if a network has no feature map."""
        return self.asked_cells and min(network.shape[0] for network in self.networks)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a patch's features."""
        return (self.cells, self.cells, self.width) if self.cells else (self.width,)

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
        """(N, H, W, 3) uint8 RGB patches to (N, *shape) features."""
        if patches.dtype != np.uint8 or patches.ndim != 4 or patches.shape[3] != 3:
            raise PathfeatError(f"Patches must be uint8 (N, H, W, 3), not {patches.dtype} {patches.shape}.")
        with self.workers() as submit:
            batches = submit(lambda rows: self.join([net(patches[rows]) for net in self.networks]), len(patches))
            return gather(batches, self.shape)

    def join(self, parts: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        """Each network's features, side by side."""
        if self.cells == 1:
            parts = [part.mean((-3, -2), keepdims=True) for part in parts]
        return np.concatenate(parts, axis=-1)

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


def gather(batches: Batches, shape: tuple[int, ...]) -> NDArray[np.float32]:
    return np.concatenate([np.empty((0, *shape), np.float32), *(batch.result() for batch in batches)])


def load_encoder(
    name: EncoderChoice | Sequence[EncoderChoice] = "resnet50",
    weights: Mapping[str, str | Path] | None = None,
    device: str = "auto",
    precision: str = "auto",
    cells: int | None = None,
) -> Encoder:
    """Load an encoder by its name, a module of your own, or several in a list or joined by `+`.

    A name is the catalogue's, a plug-in's, timm's or `hf-hub:OWNER/NAME`. `EncoderSpec.of` gives a module other
    statistics or another size than ImageNet's. `weights` gives local files by encoder name. Other weights come from
    the hub or its cache. With `cells`, a patch gives its feature map, pooled to that many cells along each side.
    """
    specs, files = _specs(name), {part: Path(file) for part, file in (weights or {}).items()}
    names = [spec.name for spec in specs]
    name = "+".join(names)
    if len(set(names)) < len(names):
        raise PathfeatError(f"{name} names an encoder twice. Give each once.")
    if strays := set(files) - set(names):
        raise PathfeatError(f"Weights were given for {', '.join(strays)}, but the encoder is {name}.")
    chosen = choose_devices(device, precision)
    precision = choose_precision(precision, chosen[0], all(spec.takes_bf16 for spec in specs))
    networks = tuple(Network(spec, files.get(spec.name), chosen, precision, cells) for spec in specs)
    return Encoder(networks, device, cells)


def _specs(choice: EncoderChoice | Sequence[EncoderChoice]) -> list[EncoderSpec]:
    if isinstance(choice, str):
        return [find_spec(part.strip()) for part in choice.split("+")]
    if isinstance(choice, torch.nn.Module):
        return [EncoderSpec.of(choice)]
    return [choice] if isinstance(choice, EncoderSpec) else [spec for part in choice for spec in _specs(part)]


def _reload(keys: list[str], *arguments: Any) -> Encoder:
    encoder = load_encoder(*arguments)
    if encoder.keys != keys:
        raise PathfeatError(f"A worker's encoder is {encoder.keys}, not {keys}. Give every machine the same weights.")
    return encoder
