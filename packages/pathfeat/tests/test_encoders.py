import pickle
from unittest.mock import MagicMock

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from pathfeat import PathfeatError, choose_device, load_encoder
from pathfeat.ctranspath import ConvolutionalStem
from pathfeat.engines.compiled import CompiledEngine
from pathfeat.prepared import Prepared
from pathfeat.rows import CATALOGUE
from pathfeat.weights import load_network, weights_hash

PATCHES = np.random.default_rng(0).integers(0, 255, (5, 32, 32, 3), np.uint8).repeat(8, 1).repeat(8, 2)


def cosine(a, b):
    return torch.cosine_similarity(torch.as_tensor(a), torch.as_tensor(b)).min().item()


def usual_input(patches):
    resized = np.stack([Image.fromarray(patch).resize((224, 224), Image.BILINEAR) for patch in patches])
    return torch.tensor((resized / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float().permute(0, 3, 1, 2)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    torch.manual_seed(0)
    network = timm.create_model("resnet50", zero_init_last=False)
    with torch.no_grad():
        network(usual_input(PATCHES))
    file = tmp_path_factory.mktemp("resnet") / "resnet.pth"
    torch.save(network.state_dict(), file)
    return network.eval(), file


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_the_fast_path_equals_the_usual_loop(resnet, device):
    if device != "cpu" and not getattr(torch, device).is_available():
        pytest.skip(f"no {device} device")
    network, file = resnet
    with torch.no_grad():
        expected = network.forward_intermediates(usual_input(PATCHES), indices=[3], intermediates_only=True)[0]
    threads = torch.get_num_threads()
    features = load_encoder("resnet50", {"resnet50": file}, device).encode(PATCHES)
    assert features.shape == (5, 1024)
    assert cosine(features, expected.mean((2, 3))) > 0.9999
    assert torch.get_num_threads() == threads


def test_ctranspath_loads_in_its_first_published_layout_and_in_timms(tmp_path):
    network = timm.create_model("swin_tiny_patch4_window7_224", num_classes=0, embed_layer=ConvolutionalStem).eval()
    state = network.state_dict()
    assert [state[f"patch_embed.proj.{i}.weight"].shape for i in (0, 3, 6)] == [
        (12, 3, 3, 3),
        (24, 12, 3, 3),
        (96, 24, 1, 1),
    ]
    save_file(state, tmp_path / "new.safetensors")
    old = {f"layers.{int(k[7]) - 1}{k[8:]}" if ".downsample." in k else k: value for k, value in state.items()}
    old["layers.0.blocks.1.attn_mask"] = torch.zeros(1)
    torch.save({"model": old}, tmp_path / "old.pth")
    encoder = load_encoder("ctranspath", {"ctranspath": tmp_path / "old.pth"}, "cpu")
    assert encoder.networks[0].sha256 == weights_hash(
        load_network(CATALOGUE["ctranspath"], tmp_path / "new.safetensors")
    )
    assert isinstance(encoder.networks[0].engine, CompiledEngine)
    with torch.no_grad():
        assert cosine(encoder.encode(PATCHES[:2]), network(usual_input(PATCHES[:2]))) > 0.9999
    assert encoder.width == 768


def test_joined_features_are_each_encoders_side_by_side(resnet, tiny_weights):
    weights = {"test_resnet": tiny_weights, "resnet50": resnet[1]}
    parts = [load_encoder(name, {name: file}).encode(PATCHES) for name, file in weights.items()]
    np.testing.assert_array_equal(load_encoder("test_resnet+resnet50", weights).encode(PATCHES), np.hstack(parts))


@pytest.mark.parametrize("change", [lambda s: s.pop("bn1.weight"), lambda s: s.update(extra=torch.zeros(1))])
def test_weights_are_loaded_strictly(tiny_weights, tmp_path, change):
    state = load_file(tiny_weights)
    change(state)
    save_file(state, tmp_path / "w.safetensors")
    with pytest.raises(PathfeatError, match="does not hold test_resnet's weights"):
        load_encoder("test_resnet", {"test_resnet": tmp_path / "w.safetensors"})


def test_a_pickle_that_holds_more_than_tensors_is_not_run(tmp_path):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "w.pth")
    with pytest.raises(PathfeatError, match="only tensors"):
        load_encoder("test_resnet", {"test_resnet": tmp_path / "w.pth"})


def test_unknown_names_get_a_remedy():
    with pytest.raises(PathfeatError, match="timm model"):
        load_encoder("resnet51")
    with pytest.raises(PathfeatError, match="`device=auto`"):
        choose_device("cuda:99")


def test_a_compiled_form_is_reused_and_a_damaged_one_is_made_again(tiny_weights, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PATHFEAT_CACHE", str(tmp_path))
    caplog.set_level("INFO", "pathfeat")

    def features():
        return load_encoder("test_resnet", {"test_resnet": tiny_weights}, "cpu").encode(PATCHES)

    first, again = features(), features()
    assert caplog.text.count("Compiling") == 1
    (form,) = tmp_path.iterdir()
    form.write_bytes(form.read_bytes()[:-500] + bytes(500))
    np.testing.assert_array_equal([again, features()], [first, first])


def test_int8_is_close_has_its_own_key_and_survives_pickling(tiny_weights):
    full, small = (load_encoder("test_resnet", {"test_resnet": tiny_weights}, "cpu", p) for p in ("fp32", "int8"))
    assert 0.99 < cosine(full.encode(PATCHES), small.encode(PATCHES)) < 0.9999999
    assert full.keys != small.keys
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(small)).encode(PATCHES), small.encode(PATCHES))


@pytest.mark.parametrize(
    ("name", "width", "millions"),
    [
        *[("uni", 1024, 303), ("virchow2", 2560, 631), ("h-optimus-0", 1536, 1135), ("gigapath", 1536, 1135)],
        *[("uni2-h", 1536, 681), ("h0-mini", 768, 86), ("phikon", 768, 86), ("phikon-v2", 1024, 303)],
        *[("hibou-b", 768, 86), ("hibou-l", 1024, 304), ("midnight", 3072, 1135), ("dinov2-small", 384, 22)],
    ],
)
def test_foundation_models_have_their_published_size(name, width, millions):
    spec = CATALOGUE[name]
    with torch.device("meta"):
        network = timm.create_model(spec.architecture, num_classes=0, **spec.arguments)
        assert round(sum(weights.numel() for weights in network.parameters()) / 1e6) == millions
        network.blocks = network.blocks[:1]
        assert Prepared(spec, network)(torch.zeros(2, 256, 256, 3, dtype=torch.uint8)).shape == (2, width)


def test_gated_weights_say_how_to_get_them(monkeypatch):
    def refuse(*_):
        raise huggingface_hub.errors.GatedRepoError("gated", response=MagicMock(headers={}))

    monkeypatch.setattr(huggingface_hub, "get_session", MagicMock())
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(PathfeatError, match=r"huggingface.co/MahmoodLab/UNI.*HF_TOKEN.*`weights=uni=FILE`"):
        load_encoder("uni")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_short_of_memory_takes_smaller_batches(resnet):
    weights, total = {"resnet50": resnet[1]}, torch.cuda.get_device_properties(0).total_memory
    roomy = load_encoder("resnet50", weights, "cuda:0")
    expected, batch = roomy.encode(PATCHES), roomy.batch
    del roomy
    torch.cuda.empty_cache()
    try:
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 400e6) / total)
        tight = load_encoder("resnet50", weights, "cuda:0")
        assert tight.batch < batch
        assert cosine(tight.encode(PATCHES), expected) > 0.9999
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
