"""Plain PyTorch: for Apple GPUs, and for a CPU network that does not compile."""

import numpy as np
import torch
from numpy.typing import NDArray

from pathfeat.prepared import Prepared, as_tensor


class EagerEngine:
    def __init__(self, module: Prepared, device: torch.device) -> None:
        self._module, self._device = module.to(device), device
        # On the CPU, two patches a core keep a layer's activations in cache: three times the speed of batches of 64.
        self.batch, self.threads = (2, torch.get_num_threads()) if device.type == "cpu" else (32, 1)

    @torch.inference_mode()
    def __call__(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        features: NDArray[np.float32] = self._module(as_tensor(patches).to(self._device)).cpu().numpy()
        return features
