"""The CPU, through OpenVINO: a patch a core, with fused layers."""

import sys
import threading
from types import ModuleType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pathfeat.prepared import as_tensor, resized
from pathfeat.spec import EncoderSpec


def openvino() -> ModuleType:
    # Importing OpenVINO or NNCF reports to Intel, unless their analytics client cannot be imported.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    module: ModuleType = openvino
    return module


def has_bf16() -> bool:
    """Whether this CPU computes in bf16 itself. Emulated, it is slower than fp32."""
    return "BF16" in openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class CompiledEngine:
    batch = 1

    def __init__(self, spec: EncoderSpec, model: Any, bf16: bool = False) -> None:
        self._spec, self.threads, self._local = spec, torch.get_num_threads(), threading.local()
        settings = {
            "NUM_STREAMS": self.threads,
            "INFERENCE_NUM_THREADS": self.threads,
            "ENABLE_CPU_PINNING": "NO",  # Two runs would be pinned to the same cores.
            "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",  # Some CPUs would otherwise use 16 bits unasked.
        }
        self._model = openvino().Core().compile_model(model, "CPU", {k: str(v) for k, v in settings.items()})

    def __call__(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        if not hasattr(self._local, "request"):
            self._local.request = self._model.create_infer_request()
        inputs = resized(as_tensor(patches), self._spec).contiguous().numpy()
        return np.concatenate([self._local.request.infer(one, share_inputs=True)[0] for one in inputs[:, np.newaxis]])
