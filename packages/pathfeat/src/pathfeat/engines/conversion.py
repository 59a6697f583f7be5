"""Networks converted for OpenVINO, and the cache that spares converting them, or even building them, again."""

import hashlib
import io
import logging
import os
import tempfile
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from pathfeat.engines.compiled import CompiledEngine, openvino
from pathfeat.engines.eager import EagerEngine
from pathfeat.engines.probes import probe_patches
from pathfeat.errors import PathfeatError
from pathfeat.prepared import Prepared, as_tensor, resized
from pathfeat.spec import EncoderSpec
from pathfeat.writing import whole

FORMAT_VERSION = 1
_LEAST_COSINE = {"fp32": 0.99999, "int8": 0.97}
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class CompiledNetwork:
    graph: bytes
    """OpenVINO's XML."""
    weights: np.ndarray
    """Its constants, as bytes."""
    weights_sha256: str
    """Of the network that it was made from."""
    sha256: str

    @classmethod
    def of(cls, model: Any, weights_sha256: str) -> "CompiledNetwork":
        with tempfile.TemporaryDirectory() as folder:
            openvino().save_model(model, xml := Path(folder) / "network.xml", compress_to_fp16=False)
            graph, weights = xml.read_bytes(), np.fromfile(xml.with_suffix(".bin"), np.uint8)
        return cls(graph, weights, weights_sha256, _digest(graph, weights))

    @classmethod
    def read(cls, file: Path) -> "CompiledNetwork":
        try:
            with safe_open(file, "np") as stored:
                format_version, weights_sha256, sha256 = stored.metadata()["pathfeat"].split()
                compiled = cls(
                    stored.get_tensor("graph").tobytes(), stored.get_tensor("weights"), weights_sha256, sha256
                )
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise PathfeatError(f"{file}: is not a whole compiled encoder ({error}). Copy it again.") from error
        if format_version != str(FORMAT_VERSION):
            raise PathfeatError(f"{file}: was written by a newer version. Upgrade pathfeat.")
        if sha256 != _digest(compiled.graph, compiled.weights):
            raise PathfeatError(f"{file}: is damaged (its checksum is wrong). Copy it again.")
        return compiled

    def write(self, file: Path) -> None:
        tensors = {"graph": np.frombuffer(self.graph, np.uint8), "weights": self.weights}
        with whole(file) as draft:
            save_file(tensors, draft, {"pathfeat": f"{FORMAT_VERSION} {self.weights_sha256} {self.sha256}"})

    def model(self) -> Any:
        return openvino().Core().read_model(self.graph, openvino().Tensor(self.weights, shared_memory=True))


def compile_once(
    spec: EncoderSpec, source: str, precision: str, build: Callable[[], tuple[Prepared, str]]
) -> CompiledNetwork | None:
    """Compile what `build` returns, a network and its weights' hash. None if it does not convert faithfully.

    `source` stands for all that `build` depends on besides `spec`.
    """
    key = repr((spec.digest, source, precision, version("openvino"), version("pathfeat")))
    folder = Path(os.environ.get("PATHFEAT_CACHE") or platformdirs.user_cache_path("pathfeat"))
    file = folder / f"{spec.file_stem}.{precision}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.safetensors"
    with suppress(PathfeatError):
        return CompiledNetwork.read(file)
    module, weights_sha256 = build()
    log.info("Compiling %s for the CPU. This is done once.", spec.name)
    model = _convert(module, precision)
    if model is None:
        return None
    compiled = CompiledNetwork.of(model, weights_sha256)
    with suppress(OSError, SafetensorError):  # A cache that cannot be written only costs time.
        compiled.write(file)
    return compiled


def _convert(module: Prepared, precision: str) -> Any:
    patches = probe_patches()
    inputs = resized(as_tensor(patches), module.spec).contiguous().unsqueeze(1)
    with warnings.catch_warnings(action="ignore"):
        try:
            # OpenVINO misreads conv2d without its default arguments. Decomposing more would hide attention from it.
            conv2d = torch.ops.aten.conv2d.default
            rewrites = {conv2d: torch.export.default_decompositions()[conv2d]}
            program = torch.export.export(module, (inputs[0],)).run_decompositions(rewrites)
            model = openvino().convert_model(program, input=list(inputs[0].shape))
        except PathfeatError:
            raise
        except Exception as error:  # Tracing runs the network's own code, which can raise anything.
            log.warning("%s cannot be compiled (%s).", module.spec.name, type(error).__name__)
            return None
        if precision == "int8":
            model = _quantise(model, list(inputs[2:].numpy()), module.has_layer_norm)
    engines = (CompiledEngine(module.spec, model), EagerEngine(module, torch.device("cpu")))
    compiled, plain = (torch.from_numpy(engine(patches[:2])).flatten(1).double() for engine in engines)
    cosine = torch.cosine_similarity(compiled, plain).min()
    if not cosine >= _LEAST_COSINE[precision]:
        log.warning("%s gives other features when compiled to %s (cosine %.5f).", module.spec.name, precision, cosine)
        return None
    return model


def _quantise(model: Any, inputs: list[Any], transformer: bool) -> Any:
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # It would report that CUDA is absent.
    import nncf

    nncf.disable_logging()
    # Weights of 7 bits cannot overflow on a CPU without VNNI, so every CPU gives the same features.
    careful = nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE)
    kind = nncf.ModelType.TRANSFORMER if transformer else None
    with redirect_stdout(io.StringIO()):  # Its progress bars would land among a command's results.
        return nncf.quantize(
            model, nncf.Dataset(inputs), subset_size=len(inputs), model_type=kind, advanced_parameters=careful
        )


def _digest(graph: bytes, weights: np.ndarray) -> str:
    digest = hashlib.sha256(graph)
    digest.update(weights.data)
    return digest.hexdigest()
