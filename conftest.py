"""Fixtures for every package's tests."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # Two test processes share the cores.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each file stays in one process, with its fixtures. So does the demo, which is slowest, and starts first."""
    items.sort(key=lambda item: "demo" not in item.fixturenames)
    for item in items:
        item.add_marker(pytest.mark.xdist_group("demo" if "demo" in item.fixturenames else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PATHTOOL_CACHE", "PATHFEAT_CACHE", "PATHIO_CACHE"):
            patch.setenv(name, str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parent.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real sample files are not here")
    return folder


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """Random weights for timm's `test_resnet`: an encoder that is quick and needs no download."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    network = timm.create_model("test_resnet", zero_init_last=False)
    network(torch.randn(4, 3, 64, 64))  # Gives the batch norms statistics of their own.
    file = tmp_path_factory.mktemp("weights") / "tiny.safetensors"
    save_file(network.state_dict(), file)
    return file
