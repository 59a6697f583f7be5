"""NVIDIA GPUs. A batch is one replay of a CUDA graph, so threads that decode images never delay its kernels."""

import copy
import queue
import threading

import numpy as np
import torch
from numpy.typing import NDArray

from pathfeat.engines.fused import fuse_residual_blocks
from pathfeat.errors import PathfeatError
from pathfeat.prepared import Prepared

LARGEST_BATCH = 64
"""Enough to fill an H200; a larger one would be mostly padding for a slice or a row of tiles."""
LANES = 4
"""For each GPU: while some lanes compute, others copy in and out."""
_CAPTURING = threading.Lock()
"""CUDA records one graph at a time in a process."""


class _Lane:
    """A stream with buffers of its own. Every batch is padded to one size, so every patch meets the same kernels."""

    def __init__(self, module: Prepared, shape: tuple[int, ...]) -> None:
        device = module.mean.device
        self._stream, self._graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()  # type: ignore[no-untyped-call]
        self._done = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
        self._staged = torch.zeros(shape, dtype=torch.uint8, pin_memory=True)
        with torch.cuda.device(device), torch.cuda.stream(self._stream), torch.no_grad():
            self._input = self._staged.to(device)
            module(self._input)  # Libraries choose their kernels on a first call, which cannot be recorded.
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._output = module(self._input)
        self._features = torch.empty_like(self._output, device="cpu", pin_memory=True)

    def __call__(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        parts, size = [], len(self._staged)
        for part in np.split(patches, range(size, len(patches), size)):
            self._staged.numpy()[: len(part)] = part
            with torch.cuda.stream(self._stream):
                self._input.copy_(self._staged, non_blocking=True)
                self._graph.replay()
                self._features.copy_(self._output, non_blocking=True)
                self._done.record()
            self._done.synchronize()
            parts.append(self._features.numpy()[: len(part)].copy())
        return np.concatenate(parts)


class CudaEngine:
    """All memory is claimed when patches of a size are first seen, so a run cannot run out of it midway."""

    def __init__(self, module: Prepared, devices: list[torch.device]) -> None:
        self.batch, self.threads = LARGEST_BATCH, LANES * len(devices)
        fuse_residual_blocks(module)
        self._lanes: dict[tuple[int, ...], queue.SimpleQueue[_Lane]] = {}
        try:
            self._modules = [*(copy.deepcopy(module).to(device) for device in devices[1:]), module.to(devices[0])]
        except torch.OutOfMemoryError as error:
            raise _too_large(module) from error

    def __call__(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        shape = patches.shape[1:]
        with _CAPTURING:
            if shape not in self._lanes:
                self._lanes[shape] = self._open_lanes(shape)
        lane = self._lanes[shape].get()
        try:
            return lane(patches)
        finally:
            self._lanes[shape].put(lane)

    def _open_lanes(self, shape: tuple[int, ...]) -> "queue.SimpleQueue[_Lane]":
        """With the largest batch that fits on every GPU."""
        while self.batch:
            lanes: queue.SimpleQueue[_Lane] = queue.SimpleQueue()
            try:
                for module in self._modules * min(LANES, self.batch):
                    lanes.put(_Lane(module, (self.batch, *shape)))
                return lanes
            except torch.OutOfMemoryError:
                self.batch //= 2
        self.batch = 1
        raise _too_large(self._modules[0])


def _too_large(module: Prepared) -> PathfeatError:
    return PathfeatError(
        f"{module.spec.name} does not fit in the GPU's free memory. Stop other programs that use it, "
        "or give `device=cuda:N` or `device=cpu`."
    )
