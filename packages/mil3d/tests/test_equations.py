"""The network against the paper's equations, written out again in float64 NumPy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mil3d import POOLINGS, MILNetwork, pad_bags
from mil3d.network import pack

each_pooling = pytest.mark.parametrize("pooling", POOLINGS)
sizes = st.lists(st.integers(0, 6), min_size=1, max_size=7).filter(lambda n: len(n) % 2 and n[len(n) // 2])


def make(pooling):
    torch.manual_seed(0)
    network = MILNetwork(5, 3, pooling, hidden=8, attention=4).double().eval()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.5 if parameter.dim() else 0.01)
    return network


def window(counts):
    random = np.random.default_rng(sum(counts))
    return [random.normal(size=(n, 5)).astype(np.float32) if n else None for n in counts]


def logits(network, bags):
    features, mask = pad_bags(bags)
    return network(features.double(), mask).detach().numpy()


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum()


def by_the_paper(network, pooling, slices):
    p = {name: value.numpy() for name, value in network.state_dict().items()}
    W = 4 * p["attention.score.weight"][0]
    V, U = np.split(p["attention.gates.weight"], 2)

    def z_of(x):
        h = np.maximum(x.astype(np.float64) @ p["attention.embed.weight"].T + p["attention.embed.bias"], 0)
        z = softmax((np.tanh(h @ V.T) / (1 + np.exp(-h @ U.T))) @ W) @ h  # Eq. 1, 2
        return z / 2 + np.sqrt(h.var(0) + 1e-3) if pooling == "hybrid" else z

    k = len(slices) // 2
    z = {i: z_of(x) for i, x in enumerate(slices) if x is not None}
    Z = np.array(list(z.values()))
    if pooling == "none":
        context = z[k]
    elif pooling == "naive":
        context = z_of(np.vstack([x for x in slices if x is not None]))
    elif pooling == "average":
        context = Z.mean(0)
    elif pooling == "rnn":  # Eq. 6
        ends = []
        for order in ([i for i in reversed(z) if i >= k], [i for i in z if i <= k]):
            hid = np.zeros(8)
            for i in order:
                hid = np.tanh(p["pooling.new.weight"] @ z[i] + p["pooling.carried.weight"] @ hid)
            ends.append(hid)
        context = np.concatenate(ends)
    elif pooling == "tanh":
        inner = np.tanh(Z @ p["pooling.scorer.0.weight"].T + p["pooling.scorer.0.bias"])
        context = softmax(inner @ p["pooling.scorer.2.weight"][0]) @ Z
    else:  # Eq. 3, 4
        beta = 1 + 100 * p["pooling.centre"] if pooling in ("centred", "hybrid") else 0
        context = softmax(Z @ p["pooling.scorer.weight"][0] + beta * (np.array(list(z)) == k)) @ Z
    return p["classifier.weight"] @ context + p["classifier.bias"]  # Eq. 5


@each_pooling
@given(st.lists(sizes, min_size=1, max_size=3))
def test_a_padded_batch_gives_each_bags_own_equations(pooling, batch):
    network, bags = make(pooling), [window(counts) for counts in batch]
    np.testing.assert_allclose(logits(network, bags), [by_the_paper(network, pooling, bag) for bag in bags], atol=1e-10)


@each_pooling
@given(sizes)
def test_patch_order_padding_values_and_packing_change_nothing(pooling, counts):
    network, bag = make(pooling), window(counts)
    expected = logits(network, [bag])
    np.testing.assert_allclose(logits(network, [[x if x is None else x[::-1] for x in bag]]), expected, atol=1e-10)
    features, mask = pad_bags([bag])
    features[~mask] = torch.nan
    poisoned = network(features.double(), mask)
    poisoned.sum().backward()
    np.testing.assert_allclose(poisoned.detach(), expected, atol=1e-10)
    assert network.attention.embed.weight.grad.isfinite().all()
    packed, mask = pack([bag])
    np.testing.assert_allclose(
        network.classify(network.attention.packed(packed.double(), mask)[0]).detach(), expected, atol=1e-10
    )


@each_pooling
@pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")
@pytest.mark.filterwarnings("ignore:Guards may run slower on Python 3.13.0")
def test_it_compiles_as_one_graph(pooling):
    torch.compiler.reset()
    network, (features, mask) = make(pooling).float(), pad_bags([window([2, 3, 0]), window([4])])
    compiled = torch.compile(network, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(features, mask), network(features, mask))
