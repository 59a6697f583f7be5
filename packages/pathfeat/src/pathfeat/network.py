"""One encoder network, made ready for its devices."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file

from pathfeat.catalogue import EncoderSpec
from pathfeat.engines.compiled import CompiledEngine
from pathfeat.engines.cuda import CudaEngine
from pathfeat.engines.eager import EagerEngine
from pathfeat.engines.forms import Form, cached_form
from pathfeat.engines.interface import Engine
from pathfeat.errors import PathfeatError
from pathfeat.prepared import Prepared
from pathfeat.weights import download, load_network, weights_hash

INT8_SUFFIX = ".int8.safetensors"
_USUAL_PATCH = (1, 256, 256, 3)


class Network:
    def __init__(self, spec: EncoderSpec, weights: Path | None, devices: list[torch.device], precision: str) -> None:
        """`weights` is a file of the network's weights, or one that `save` wrote. None is the hub's."""
        self.spec, self.weights_file, self.device, self.precision = spec, weights, devices[0], precision
        self._form = self._compile()
        self.engine: Engine
        if self._form:
            self.sha256, self.engine = self._form.weights_sha256, CompiledEngine(spec, self._form.model())
        else:
            module, self.sha256 = self._build()
            if precision == "fp16":
                module.halve()
            self.engine = (
                CudaEngine(module, devices) if self.device.type == "cuda" else EagerEngine(module, self.device)
            )
        self.width: int = self(np.zeros(_USUAL_PATCH, np.uint8)).shape[1]

    @property
    def key(self) -> str:
        """A name that differs whenever the features would."""
        calibration = f"-{self._form.sha256[:12]}" if self._form and self.precision == "int8" else ""
        return f"{self.spec.name}.{self.sha256[:12]}.{self.precision}{calibration}"

    def __call__(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        """One batch, (N, H, W, 3), to (N, width)."""
        features = self.engine(patches)
        if not np.isfinite(features).all():
            raise PathfeatError(
                f"{self.spec.name} gave features that are not numbers. Check its weights, or give `precision=fp32`."
            )
        return features

    def save(self, stem: Path) -> Path | None:
        """Write what the hub could not give again: local weights, or the calibrated int8 network."""
        if self._form and self.precision == "int8":
            self._form.write(file := stem.with_name(stem.name + INT8_SUFFIX))
        elif self.weights_file:
            state = load_network(self.spec, self.weights_file).state_dict()
            save_file({k: tensor.contiguous() for k, tensor in state.items()}, file := stem.with_suffix(".safetensors"))
        else:
            return None
        return file

    def _weights(self) -> Path:
        if self.weights_file and not self.weights_file.is_file():
            raise PathfeatError(f"{self.weights_file}: is not a file. Check `weights`.")
        return self.weights_file or download(self.spec)

    def _build(self) -> tuple[Prepared, str]:
        network = load_network(self.spec, self._weights())
        sha256 = weights_hash(network)
        return Prepared(self.spec, network), sha256

    def _compile(self) -> Form | None:
        form = None
        if self.device.type == "cpu" and find_spec("openvino"):
            if self.precision == "int8" and self.weights_file and self.weights_file.name.endswith(INT8_SUFFIX):
                return Form.read(self.weights_file)
            form = cached_form(self.spec, self._weights(), self.precision, self._build)
        if form is None and self.precision == "int8":
            raise PathfeatError(f"{self.spec.name} cannot run faithfully as int8 here. Leave out `precision`.")
        return form
