"""torchmil's models, trained in one way for every benchmark that compares with them."""

import numpy as np
import torch

from mil3d import pad_bags

PEERS = {
    "ABMIL": ("ABMIL", {"gated": True}, 8, 1e-3, 20),
    "CLAM": ("CLAM_SB", {"gated": True}, 8, 1e-3, 8),
    # It takes no mask, so a batch is one bag. Its default width and landmarks are for bags of thousands.
    "TransMIL": ("TransMIL", {"att_dim": 128, "n_landmarks": 16}, 1, 2e-4, 4),
}
"""The class, its settings, bags a step, Adam's rate and epochs."""


def torchmil_risks(peer, training, labels, unseen, seed, epochs=None):
    """(bags, 3): the risks after a quarter, half and all of training, on one ReLU layer over standardised features."""
    import torchmil.models

    name, settings, batch_size, rate, usual_epochs = PEERS[peer]
    epochs = epochs or usual_epochs
    torch.manual_seed(seed)
    pooled, width = np.vstack(training), training[0].shape[1]
    mean, scale = pooled.mean(0), pooled.std(0) + 1e-6
    (x, mask), (test_x, test_mask) = (
        [part[:, 0] for part in pad_bags([(bag - mean) / scale for bag in bags])] for bags in (training, unseen)
    )

    def inputs(features, real):
        longest = real.sum(1).max()
        return (features[:, :longest], real[:, :longest]) if batch_size > 1 else (features[:, :longest],)

    embed = torch.nn.Sequential(torch.nn.Linear(width, 128), torch.nn.ReLU())
    model = getattr(torchmil.models, name)((width,), feat_ext=embed, **settings)
    if peer == "CLAM":  # Both instance losses of torchmil 1.0.2 failed here with errors of shape. This is CLAM's own.
        del model.inst_loss_fn
        model.inst_loss_fn = lambda logits, targets: torch.nn.functional.cross_entropy(logits, targets[:, 0].long())
    optimiser, y, risks = torch.optim.Adam(model.parameters(), rate, fused=True), torch.tensor(labels).float(), []
    for epoch in range(1, epochs + 1):
        for rows in torch.randperm(len(x)).split(batch_size):
            optimiser.zero_grad()
            sum(model.train().compute_loss(y[rows], *inputs(x[rows], mask[rows]))[1].values()).backward()
            optimiser.step()
        if epoch in (epochs // 4, epochs // 2, epochs):
            with torch.no_grad():
                batches = zip(test_x.split(batch_size), test_mask.split(batch_size), strict=True)
                risks.append(torch.cat([model.eval()(*inputs(*batch)) for batch in batches]).double().sigmoid())
    return torch.stack(risks, 1).numpy()
