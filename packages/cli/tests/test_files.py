from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathtool.files import whole_folder
from pathtool.results.naming import name_inputs


def test_a_write_that_fails_leaves_the_old_folder_and_nothing_else(tmp_path):
    def write(text, fail):
        with whole_folder(tmp_path / "out") as draft:
            (draft / "file").write_text(text)
            if fail:
                raise OSError("No space left on device")

    write("old", fail=False)
    with pytest.raises(OSError, match="No space"):
        write("new", fail=True)
    assert [path.read_text() for path in tmp_path.rglob("file")] == ["old"]


@given(
    st.sets(
        st.tuples(st.sampled_from(["x/a", "y/a", "b"]), st.sampled_from(["v.tif", "V.tif", "v.h5", "a_v.tif", ".w"]))
    )
)
def test_every_input_gets_a_folder_of_its_own(parts):
    names = name_inputs([Path(*part) for part in parts] * 2, lambda path: path.stem)
    assert len({name.casefold() for name in names}) == len(parts)
    assert not any(name.startswith(".") or "/" in name for name in names)
