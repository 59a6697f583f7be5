"""The usual loop, as in CLAM and TRIDENT: PIL transforms, a DataLoader and eager PyTorch. It is lent our reader."""

import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.utils.data import DataLoader, IterableDataset, get_worker_info
from torchvision import transforms

from pathfeat.catalogue import CATALOGUE
from pathfeat.weights import download
from pathio import Biopsy, Patching, open_volume
from pathio.biopsy.patches import cut_biopsy

PREPARE = transforms.Compose(
    [transforms.Resize(224), transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)


class VolumePatches(IterableDataset):
    """Each loader worker takes whole slabs, so that no chunk is decoded twice."""

    def __init__(self, path, slices):
        self.path, self.slices = path, slices

    def __iter__(self):
        worker = get_worker_info()
        biopsy = Biopsy(open_volume(self.path))
        mine = [z for z in self.slices if not worker or z // biopsy.volume.chunks[0] % worker.num_workers == worker.id]
        for _, patches in cut_biopsy(biopsy, mine, Patching()):
            yield from (PREPARE(Image.fromarray(patch)) for patch in patches.pixels)


class TruncatedResNet(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = timm.create_model("resnet50", features_only=True, out_indices=(3,))
        self.network.load_state_dict(load_file(download(CATALOGUE["resnet50"])), strict=False)

    def forward(self, batch):
        return self.network(batch)[0].mean((2, 3))


def loader(patches, batch, workers=0):
    more = {"multiprocessing_context": "spawn", "persistent_workers": True, "pin_memory": True} if workers else {}
    return DataLoader(patches, batch, num_workers=workers, **more)


@torch.inference_mode()
def encode(network, batches, device="cpu"):
    network = network.eval().to(device)
    return torch.cat([network(batch.to(device, non_blocking=True)).cpu() for batch in batches])


def least_cosine(first, second):
    return torch.cosine_similarity(torch.as_tensor(first).double(), torch.as_tensor(second).double()).min().item()
