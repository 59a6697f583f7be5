import numpy as np
import pytest
import torch

from mil3d import Located, Mil3dError, MILClassifier, bags_from_folder

h5py = pytest.importorskip("h5py")
NAMES = ["b.1", "a", "b", "10"]
FEATURES = np.random.default_rng(0).normal(size=(4, 5, 3)).astype(np.float16)
PLACES = 256 * np.arange(10).reshape(5, 2)


def write(path, **datasets):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(datasets)


@pytest.fixture(scope="module")
def model():
    return MILClassifier(hidden=4, attention=2, epochs=1, random_state=0).fit(list(FEATURES), [0, 1, 0, 1])


@pytest.mark.parametrize("inside", [".", "h5_files"], ids=["TRIDENT", "CLAM"])
def test_files_train_as_arrays_do_and_attention_has_coordinates(inside, model, tmp_path):
    (tmp_path / "pt_files").mkdir()
    for name, features in zip(NAMES, FEATURES, strict=True):
        write(tmp_path / inside / f"{name}.h5", features=features, coords=PLACES)
        torch.save(torch.tensor(features), tmp_path / "pt_files" / f"{name}.pt")
    (tmp_path / inside / "._a.h5").write_text("macOS")
    assert [bag.name for bag in bags_from_folder(tmp_path)] == sorted(NAMES)
    bags, expected = bags_from_folder(str(tmp_path), ["b.1", "a.svs", "b", 10]), model.explain(FEATURES[:1])[0]
    found = MILClassifier(**model.get_params()).fit(bags, [0, 1, 0, 1]).explain(bags)[0]
    np.testing.assert_array_equal(found.probabilities, expected.probabilities)
    np.testing.assert_array_equal(list(found.attention_table().values()), [*PLACES.T, expected.attention[0]])
    plain = model.explain(bags_from_folder(tmp_path / "pt_files", NAMES))[0]
    np.testing.assert_array_equal(plain.probabilities, expected.probabilities)
    with pytest.raises(Mil3dError, match="without coordinates"):
        plain.attention_table()
    with pytest.raises(Mil3dError, match=r"no file for 1 of the slides, such as \['b.2'\]"):
        bags_from_folder(tmp_path, ["a", "b.2"])


def test_each_slice_of_a_window_keeps_its_own_coordinates(model):
    found = model.explain([[Located(FEATURES[0, :2], PLACES[3:]), lambda: Located(FEATURES[1], PLACES)]])[0]
    assert found.attention_table(0)["x"].tolist() == PLACES[3:, 0].tolist()
    assert found.attention_table()["y"].tolist() == PLACES[:, 1].tolist()


@pytest.mark.parametrize(
    ("name", "datasets", "message"),
    [
        ("s.h5", {"coords": PLACES}, "folder of features"),
        ("s.h5", {"features": FEATURES[0], "coords": PLACES[:4]}, "5 patches, but coordinates"),
        ("s.h5", {"features": FEATURES[0] * np.nan}, "NaN"),
        ("s.h5", {"features": FEATURES[0, :0], "coords": PLACES[:0]}, "empty"),
        ("s.h5", None, "cannot be read"),
        ("s.pt", None, "cannot be read"),
    ],
)
def test_a_bad_file_is_named(name, datasets, message, model, tmp_path):
    if datasets:
        write(tmp_path / name, **datasets)
    else:
        (tmp_path / name).write_text("half a file")
    with pytest.raises(Mil3dError, match=f"{name}.*{message}"):
        model.predict(bags_from_folder(tmp_path))
