"""mil3d at the paper's shape (150 patches, 1792 features, 5 slices, 512 wide) against plain loops."""

import argparse
import time

import numpy as np
import torch
from torch import nn

from mil3d import MILClassifier, fit_many, window_indices, window_offsets

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cpu")
device = parser.parse_args().device
random = np.random.default_rng(0)
slices = [random.standard_normal((150, 1792), np.float32) for _ in range(720)]
bags, labels = [slices[5 * i : 5 * i + 5] for i in range(124)], np.arange(124) % 2


class Plain(nn.Module):
    """The paper's equations, a bag at a time."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(1792, 512), nn.ReLU(), nn.Dropout(0.25))
        self.v, self.u, self.w = nn.Linear(512, 256), nn.Linear(512, 256), nn.Linear(256, 1)
        self.depth, self.classifier = nn.Linear(512, 1), nn.Linear(512, 2)

    def forward(self, bag):
        hidden = [self.embed(torch.from_numpy(features).to(device)) for features in bag]
        z = torch.cat([self.w(self.v(h).tanh() * self.u(h).sigmoid()).softmax(0).T @ h for h in hidden])
        return self.classifier(self.depth(z).softmax(0).T @ z)


def compare(name, plain, ours):
    """The best of two turns each."""
    seconds = np.zeros((2, 2))
    for turn in seconds:
        for number, work in enumerate((plain, ours)):
            started = time.perf_counter()
            work()
            if device.startswith("cuda"):
                torch.cuda.synchronize()
            turn[number] = time.perf_counter() - started
    slow, fast = seconds.min(0)
    print(f"{name}: plain {slow:.2f} s, mil3d {fast:.2f} s: {slow / fast:.2f}x", flush=True)


network = Plain().to(device)
optimiser = torch.optim.Adam(network.parameters(), 2e-4, weight_decay=1e-5)
model = MILClassifier("weighted", hidden=512, attention=256, epochs=5, device=device, random_state=0)


def plain_epoch():
    for bag, label in zip(bags, labels, strict=True):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network.train()(bag), torch.tensor([label], device=device)).backward()
        optimiser.step()


@torch.inference_mode()
def plain_profile():
    for window in window_indices(np.arange(720), window_offsets()):
        network.eval()([slices[i] for i in window if i >= 0]).softmax(1).cpu()


compare("five epochs", lambda: [plain_epoch() for _ in range(5)], lambda: model.fit(bags, labels))
compare("a 720-slice profile", plain_profile, lambda: model.risk_profile(slices, np.arange(720)))
if device.startswith("cuda"):
    sets = [np.flatnonzero(np.arange(124) % 15 != fold) for fold in range(15)]
    compare(
        "15 folds of 5 epochs",
        lambda: [plain_epoch() for _ in range(15 * 5)],
        lambda: list(fit_many(model, bags, labels, sets)),
    )
