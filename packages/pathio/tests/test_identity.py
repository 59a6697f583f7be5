import hashlib
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathio import PathioError, identify, identity


def folder(path, chunks):
    for number, chunk in enumerate(chunks):
        (path / "c").mkdir(parents=True, exist_ok=True)
        (path / "c" / str(number)).write_bytes(chunk)
    return path


def test_a_file_is_its_sha256_wherever_it_lies(tmp_path):
    (file := tmp_path / "a.svs").write_bytes(b"pixels")
    before = identify([file])
    file.chmod(0o444)
    after = identify([file.rename(tmp_path / "b.svs")])
    assert before.content == after.content == hashlib.sha256(b"pixels").hexdigest()
    assert before.stamp != after.stamp


def test_a_copied_folder_is_the_same_whatever_a_file_manager_left_in_it(tmp_path):
    copy = shutil.copytree(original := folder(tmp_path / "a.zarr", [b"1", b"2"]), tmp_path / "b.zarr")
    (copy / ".DS_Store").write_bytes(b"window")
    assert identify([copy]).content == identify([original]).content


@given(st.lists(st.lists(st.sampled_from([b"", b"a", b"b", b"ab"]), min_size=1, max_size=3), min_size=2, max_size=2))
def test_folders_are_alike_only_if_every_chunk_is_and_in_its_place(tmp_path_factory, pair):
    first, second = (identify([folder(tmp_path_factory.mktemp("zarr"), chunks)]).content for chunks in pair)
    assert (first == second) == (pair[0] == pair[1])


def test_bytes_are_read_once_and_again_after_a_change(tmp_path, monkeypatch):
    (file := tmp_path / "a.svs").write_bytes(b"before")
    read, plain = [], identity.file_sha256
    monkeypatch.setattr(identity, "file_sha256", lambda path: read.append(path) or plain(path))
    identify([file])  # Too young to be remembered.
    monkeypatch.setattr(identity, "_CLOCK_TICK_S", -1)
    first, again = identify([file]), identify([file])
    assert (len(read), again) == (2, first)
    file.write_bytes(b"after!!")
    assert identify([file]).content != first.content
    with pytest.raises(PathioError, match="changed while it was read"):
        first.check_unchanged()
