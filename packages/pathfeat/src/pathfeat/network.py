"""One encoder network, made ready for its devices."""

import hashlib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file

from pathfeat.engines.compiled import CompiledEngine
from pathfeat.engines.conversion import CompiledNetwork, compile_once
from pathfeat.engines.cuda import CudaEngine
from pathfeat.engines.eager import EagerEngine
from pathfeat.engines.interface import Engine
from pathfeat.errors import PathfeatError
from pathfeat.prepared import Prepared
from pathfeat.rows import UNMARKED
from pathfeat.spec import EncoderSpec
from pathfeat.weights import download, load_network, weights_hash
from pathfeat.writing import whole

INT8_SUFFIX = ".int8.safetensors"
_USUAL_PATCH = (1, 256, 256, 3)


class Network:
    def __init__(
        self,
        spec: EncoderSpec,
        weights: Path | None,
        devices: list[torch.device],
        precision: str,
        cells: int | None = None,
    ) -> None:
        """`weights` is a file of the network's weights, or one that `save` wrote. None is the hub's."""
        self.spec, self.weights_file, self.device, self.precision = spec, weights, devices[0], precision
        self._cells = cells
        self._compiled = self._compile()
        self.engine: Engine
        if self._compiled:
            self.sha256 = self._compiled.weights_sha256
            self.engine = CompiledEngine(spec, self._compiled.model(), bf16=precision == "bf16")
        else:
            module, self.sha256 = self._build()
            if precision == "fp16":
                module.halve()
            self.engine = (
                CudaEngine(module, devices) if self.device.type == "cuda" else EagerEngine(module, self.device)
            )
        self.shape: tuple[int, ...] = self(np.zeros(_USUAL_PATCH, np.uint8)).shape[1:]
        """Of a patch's features: (width,), or (cells, cells, width). A class token is one cell."""
        self.width = self.shape[-1]
        self._digest = spec.digest

    @property
    def key(self) -> str:
        """A name that differs whenever the features would."""
        return self.key_at(self.precision)

    def key_at(self, precision: str) -> str:
        calibration = f"-{self._compiled.sha256[:12]}" if self._compiled and self.precision == "int8" else ""
        digest = "" if self._digest in UNMARKED else f"-{self._digest}"
        cells = f".cells-{self.shape[0]}" if len(self.shape) > 1 else ""
        return f"{self.spec.file_stem}.{self.sha256[:12]}{digest}.{precision}{calibration}{cells}"

    def __call__(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        """One batch, (N, H, W, 3), to (N, *shape)."""
        features = self.engine(patches)
        if not np.isfinite(features).all():
            raise PathfeatError(
                f"{self.spec.name} gave features that are not numbers. Check its weights, or give `precision=fp32`."
            )
        return features

    def save(self, stem: str | Path) -> Path | None:
        """Write what the hub could not give again: local weights, or the calibrated int8 network."""
        if self._compiled and self.precision == "int8":
            self._compiled.write(file := Path(f"{stem}{INT8_SUFFIX}"))
        elif self.weights_file:
            state = load_network(self.spec, self.weights_file).state_dict()
            with whole(file := Path(f"{stem}.safetensors")) as draft:
                save_file({name: tensor.contiguous() for name, tensor in state.items()}, draft)
        else:
            return None
        return file

    def _weights(self) -> Path | None:
        if isinstance(self.spec.architecture, torch.nn.Module):
            if self.weights_file:
                raise PathfeatError(f"{self.spec.name} holds its own weights. Leave out `weights`.")
            return None
        if self.weights_file and not self.weights_file.is_file():
            raise PathfeatError(f"{self.weights_file}: is not a file. Check `weights`.")
        return self.weights_file or download(self.spec)

    def _build(self) -> tuple[Prepared, str]:
        network = load_network(self.spec, self._weights())
        sha256 = weights_hash(network)
        return Prepared(self.spec, network, self._cells), sha256

    def _source(self) -> str:
        """Quicker to find than the weights' own hash, which needs the network built."""
        if (file := self._weights()) is None:
            return weights_hash(load_network(self.spec, None))
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def _compile(self) -> CompiledNetwork | None:
        compiled = None
        if self.device.type == "cpu" and find_spec("openvino"):
            if self.precision == "int8" and self.weights_file and self.weights_file.name.endswith(INT8_SUFFIX):
                return CompiledNetwork.read(self.weights_file)
            compiled = compile_once(
                self.spec,
                f"{self._source()} {self._cells}",
                "int8" if self.precision == "int8" else "fp32",
                self._build,
            )
        if compiled is None and self.precision == "int8":
            raise PathfeatError(f"{self.spec.name} cannot run faithfully as int8 here. Leave out `precision`.")
        return compiled
