import os
from dataclasses import replace

import numpy as np
import pytest

from pathfeat import (
    FeatureStore,
    PatchGroup,
    PathfeatError,
    fill_store,
    load_encoder,
    missing_groups,
    read_features,
    read_tissue,
)
from pathfeat.catalogue import find_spec
from pathfeat.engines.compiled import has_bf16


@pytest.fixture(scope="module")
def encoder(tiny_weights):
    return load_encoder("test_resnet", {"test_resnet": tiny_weights})


@pytest.fixture
def store(tmp_path):
    return FeatureStore.find_or_create(tmp_path, "v", (30, 6), {"input": "v"})


def group(index):
    """Every fourth has no patches."""
    cells = np.arange(index % 4) * 2
    pixels = np.random.default_rng(index).integers(0, 255, (len(cells), 32, 32, 3), np.uint8)
    return PatchGroup(index, cells, pixels, np.full(len(cells), 0.5, np.float32))


def test_a_stopped_run_resumes_to_the_same_features(store, encoder):
    def until_the_disk_is_pulled():
        yield from map(group, range(25))
        raise OSError

    with pytest.raises(OSError):  # noqa: PT011
        list(fill_store(store, encoder, until_the_disk_is_pulled()))
    reopened = FeatureStore(store.path)
    missing = missing_groups(reopened, encoder, range(30))
    assert 5 <= len(missing) < 20
    list(fill_store(reopened, encoder, map(group, missing)))
    assert missing_groups(reopened, encoder, range(30)) == []
    for index in range(30):
        np.testing.assert_array_equal(read_features(store, encoder, index)[:, 0], encoder.encode(group(index).pixels))
        assert read_tissue(store, index)[0].tolist() == group(index).cells.tolist()


def test_augmented_variants_follow_the_plain_patch_and_repeat_exactly(store, encoder, tmp_path):
    other = FeatureStore.find_or_create(tmp_path, "v", (30, 6), {"input": "another"})
    assert other.path != store.path
    list(fill_store(store, encoder, [group(3)]))
    assert missing_groups(store, encoder, [3], augmentations=4) == [3]
    for target in (store, other):
        list(fill_store(target, encoder, [group(3), group(4)], augmentations=4))
    features = read_features(store, encoder, 3, augmentations=4)
    np.testing.assert_array_equal(features, read_features(other, encoder, 3, augmentations=4))
    np.testing.assert_array_equal(features[:, 0], encoder.encode(group(3).pixels))
    assert len(np.unique(features[0], axis=0)) == 5
    assert read_features(store, encoder, 4, augmentations=4).shape == (0, 5, encoder.width)


def test_a_damaged_chunk_is_never_returned_and_is_encoded_again(store, encoder):
    list(fill_store(store, encoder, [group(3)]))
    chunk = store.path / encoder.networks[0].key / "c" / "3" / "0" / "0"
    content = bytearray(chunk.read_bytes())
    content[len(content) // 2] ^= 1
    chunk.write_bytes(content)
    with pytest.raises(PathfeatError, match="damaged"):
        read_features(store, encoder, 3)
    assert missing_groups(store, encoder, [3]) == [3]


def test_a_store_is_found_under_any_name_and_an_earlier_releases_is_taken_over(store, encoder, tmp_path):
    list(fill_store(store, encoder, [group(3)]))
    assert FeatureStore.find_or_create(tmp_path, "renamed", (30, 6), {"input": "v"}).path == store.path
    adopted = FeatureStore.find_or_create(tmp_path, "v", (30, 6), {"content": "1"}, formerly={"input": "v"})
    later = FeatureStore.find_or_create(tmp_path, "moved", (30, 6), {"content": "1"}, formerly={"input": "elsewhere"})
    assert list(tmp_path.iterdir()) == [adopted.path] == [later.path]
    assert later.description == {"content": "1"}
    assert missing_groups(later, encoder, [2, 3]) == [2]


def test_a_colleague_can_read_all_that_is_written(tiny_weights, tmp_path, monkeypatch):
    monkeypatch.setenv("PATHFEAT_CACHE", str(tmp_path / "compiled"))
    before = os.umask(0o002)
    try:
        encoder = load_encoder("test_resnet", {"test_resnet": str(tiny_weights)}, "cpu")
        encoder.networks[0].save(str(tmp_path / "kept"))
        list(fill_store(FeatureStore.find_or_create(tmp_path, "v", (30, 6), {}), encoder, [group(3)]))
    finally:
        os.umask(before)
    assert len(list(tmp_path.rglob("*.safetensors"))) == 2
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o664, 0o775}


@pytest.mark.skipif(not has_bf16(), reason="this CPU has no bf16")
def test_bf16_is_taken_only_by_encoders_shown_to_bear_it_and_fp32_features_serve_for_it(store, tiny_weights):
    spec, weights = find_spec("test_resnet"), {"test_resnet": tiny_weights}
    full, half = (load_encoder(replace(spec, takes_bf16=takes), weights, "cpu") for takes in (False, True))
    assert (full.precision, half.precision) == ("fp32", "bf16")
    list(fill_store(store, full, [group(3)]))
    list(fill_store(store, half, [group(2)]))
    assert (missing_groups(store, full, [2, 3]), missing_groups(store, half, [2, 3])) == ([2], [])
    np.testing.assert_array_equal(read_features(store, half, 3), read_features(store, full, 3))
    exact = full.encode(group(2).pixels)
    assert 0 < np.linalg.norm(read_features(store, half, 2)[:, 0] - exact) < 0.05 * np.linalg.norm(exact)
