"""Encoders that are not rows of the catalogue, and what tells one encoder from another."""

import json
import pickle
import socket
from dataclasses import replace

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn

from pathfeat import EncoderSpec, PathfeatError, hub, load_encoder, network
from pathfeat.catalogue import find_spec
from pathfeat.rows import CATALOGUE, UNMARKED

PATCHES = np.random.default_rng(0).integers(0, 255, (3, 32, 32, 3), np.uint8)


@pytest.fixture
def eager(monkeypatch):
    """Compiling is slow, and is tested elsewhere."""
    monkeypatch.setattr(network, "find_spec", lambda _: None)


def own_module():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 5, 3, padding=1), nn.BatchNorm2d(5), nn.ReLU())


def test_a_users_module_gives_its_own_features_and_is_left_as_it_was():
    module = own_module()
    encoder = load_encoder(EncoderSpec.of(module, input_px=32, mean=(0.5,) * 3, std=(0.25,) * 3), device="cpu")
    assert module.training
    with torch.no_grad():
        expected = module.eval()(torch.tensor((PATCHES / 255 - 0.5) / 0.25).float().permute(0, 3, 1, 2)).mean((2, 3))
    np.testing.assert_allclose(encoder.encode(PATCHES), expected, atol=1e-5)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(encoder)).encode(PATCHES), encoder.encode(PATCHES))
    with pytest.raises(PathfeatError, match="give that module as `encoder`"):
        load_encoder(encoder.name)


def test_a_module_with_other_weights_or_layers_has_another_key(eager):
    modules = [own_module() for _ in range(4)]
    modules[2][0].bias.data += 1
    modules[3][2] = nn.Tanh()
    first, *others = (load_encoder(module).keys for module in modules)
    assert [keys == first for keys in others] == [True, False, False]
    with pytest.raises(PathfeatError, match=r"gives \(1, 3, 50176\). Wrap it"):
        load_encoder(nn.Flatten(2))


def test_whatever_changes_a_feature_changes_the_key_and_the_description(tiny_weights, eager):
    spec, weights = find_spec("test_resnet"), {"test_resnet": tiny_weights}
    changes = {"mean": (0.4,) * 3, "std": (0.4,) * 3, "input_px": 64, "margin_px": 8}
    changes["interpolation"] = "bilinear" if spec.interpolation == "bicubic" else "bicubic"
    changes |= {"removed": ("layer4",), "stages": (2,), "arguments": {"output_stride": 16}}
    encoders = [load_encoder(s, weights) for s in (spec, *(replace(spec, **{k: v}) for k, v in changes.items()))]
    assert len({e.keys[0] for e in encoders}) == len({json.dumps(e.specs) for e in encoders}) == 1 + len(changes)
    assert encoders[0].keys == [f"test_resnet.{encoders[0].networks[0].sha256[:12]}.{encoders[0].precision}"]


def test_the_first_releases_rows_keep_their_keys():
    names = ("resnet50", "ctranspath", "uni", "virchow2", "h-optimus-0", "gigapath")
    assert {CATALOGUE[name].digest for name in names} <= UNMARKED


def test_a_plug_in_adds_an_encoder(tmp_path, monkeypatch, eager):
    (tmp_path / "lab_encoders.py").write_text(
        "import pathfeat, torch\ndef colour(): return pathfeat.EncoderSpec('', torch.nn.Identity(), input_px=32)"
    )
    (metadata := tmp_path / "lab_encoders-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: lab-encoders\nVersion: 1")
    (metadata / "entry_points.txt").write_text("[pathfeat.encoders]\ncolour = lab_encoders:colour\nbroken = absent:x")
    monkeypatch.syspath_prepend(tmp_path)
    expected = (PATCHES.mean((1, 2)) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    np.testing.assert_allclose(load_encoder("colour").encode(PATCHES), expected, atol=1e-3)
    with pytest.raises(PathfeatError, match="plug-in absent:x"):
        load_encoder("broken")


def test_a_hub_name_is_built_from_its_repositorys_description(tiny_weights, tmp_path, monkeypatch, eager):
    described = {key: find_spec("test_resnet").description[key] for key in ("interpolation", "mean", "std")}
    described["input_size"] = [3, 160, 160]
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "test_resnet", "pretrained_cfg": described}))
    files = {"config.json": str(tmp_path / "config.json"), "pytorch_model.bin": str(tiny_weights)}
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda _, file: files.get(file))
    encoder, plain = load_encoder("hf-hub:lab/tiny"), load_encoder("test_resnet", {"test_resnet": tiny_weights})
    np.testing.assert_array_equal(encoder.encode(PATCHES), plain.encode(PATCHES))
    assert encoder.keys[0].startswith("hf-hub-lab-tiny.")
    assert find_spec("hf-hub:paige-ai/Virchow2").description == CATALOGUE["virchow2"].description


def test_a_hub_that_never_answers_is_given_up(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hub, "ANSWER_S", 0.2)
        with pytest.raises(PathfeatError, match=r"ReadTimeout.*`weights=uni=FILE`"):
            load_encoder("uni")


@pytest.mark.parametrize("cells", [2, 4])
def test_cells_are_the_feature_map_and_their_mean_is_the_vector(tiny_weights, cells, eager):
    """The map is 5 x 5, so that cells cut through its pixels."""
    weights, patches = {"test_resnet": tiny_weights}, PATCHES.repeat(5, 1).repeat(5, 2)
    whole, parts = load_encoder("test_resnet", weights), load_encoder("test_resnet", weights, cells=cells)
    assert parts.shape == (cells, cells, whole.width)
    assert parts.keys != whole.keys
    np.testing.assert_allclose(parts.encode(patches).mean((1, 2)), whole.encode(patches), rtol=1e-4, atol=1e-5)


def test_compiled_cells_lie_where_their_pixels_do():
    spec = EncoderSpec.of(nn.ReLU(), input_px=32, mean=(0, 0, 0), std=(1, 1, 1))
    expected = PATCHES.reshape(3, 4, 8, 4, 8, 3).mean((2, 4)) / 255
    np.testing.assert_allclose(load_encoder(spec, device="cpu", cells=4).encode(PATCHES), expected, atol=1e-5)


def test_a_network_without_a_map_is_one_cell(tiny_weights, eager):
    choice, weights = (
        [nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()), "test_resnet"],
        {"test_resnet": tiny_weights},
    )
    encoder, whole = load_encoder(choice, weights, cells=4), load_encoder(choice, weights)
    assert encoder.cells == 1
    np.testing.assert_allclose(encoder.encode(PATCHES)[:, 0, 0], whole.encode(PATCHES), rtol=1e-4, atol=1e-5)


def test_a_transformers_cells_are_its_class_token_and_the_patch_tokens_that_lie_there(tmp_path, eager):
    vit = timm.create_model("test_vit", num_classes=0, img_size=32).eval()
    save_file(vit.state_dict(), tmp_path / "w.safetensors")
    spec = EncoderSpec("vit", "test_vit", input_px=32, mean=(0, 0, 0), std=(1, 1, 1), arguments={"img_size": 32})
    cells = load_encoder(spec, {"vit": tmp_path / "w.safetensors"}, cells=2).encode(PATCHES)
    with torch.no_grad():
        tokens = vit.forward_features(torch.tensor(PATCHES / 255).float().permute(0, 3, 1, 2))
    expected = torch.cat([tokens[:, :1].expand(-1, 4, -1), tokens[:, 1:]], 2)
    np.testing.assert_allclose(cells.reshape(expected.shape), expected, atol=2e-2)
