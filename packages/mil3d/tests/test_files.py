import os
from contextlib import suppress

import numpy as np

from mil3d import MILClassifier, whole_file


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "kept").write_text("old")
    with suppress(KeyboardInterrupt), whole_file(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_saved_model_respects_the_umask(tmp_path):
    model, before = (
        MILClassifier(hidden=2, attention=2, epochs=1).fit(list(np.eye(2)[:, None]), [0, 1]),
        os.umask(0o027),
    )
    try:
        model.save(tmp_path / "m")
    finally:
        os.umask(before)
    assert (tmp_path / "m").stat().st_mode & 0o777 == 0o640
