"""Commands in processes of their own, with things going wrong."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pathtool.phantom.biopsy import Lesion, PhantomBiopsy

PATHTOOL = Path(sys.executable).with_name("pathtool")
DEEP = PhantomBiopsy(7, 240, 256, 512, 2, Lesion(100, 40))
SEGFAULT = """
import ctypes, pathio.volume.record as record
made = record.Volume.__post_init__
def poisoned(volume):
    made(volume)
    if "poison" in volume.path.name:
        object.__setattr__(volume, "reader", lambda *_: ctypes.string_at(0))
record.Volume.__post_init__ = poisoned
from pathtool.cli.supervisor import main
main()
"""


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    DEEP.write(path := tmp_path_factory.mktemp("deep") / "deep.ome.zarr")
    return path


def stored(cache):
    return sum(path.is_file() for path in cache.glob("*/tissue/c/*/0"))


def test_kill_9_then_two_runs_on_one_cache_give_the_same_result(pathtool, biopsies, deep, tmp_path):
    run, cache = ["triage", "run", deep, "--model", biopsies / "model"], tmp_path / "cache"
    assert pathtool(*run, "--out", tmp_path / "calm").status == 0
    with subprocess.Popen([PATHTOOL, *run, "--cache", cache, "--out", tmp_path / "a"], stderr=subprocess.PIPE) as first:
        while stored(cache) < 10:
            assert first.poll() is None
            time.sleep(0.002)
        first.kill()
        first.stderr.read()  # It ends when the child that does the work has died too.
    kept = {path: path.stat().st_mtime_ns for path in cache.glob("*/tissue/c/*/0")}
    assert 10 <= len(kept) < DEEP.n_slices
    assert not (tmp_path / "a/deep").exists()
    both = [subprocess.Popen([PATHTOOL, *run, "--cache", cache, "--out", tmp_path / out]) for out in "ab"]
    assert [process.wait() for process in both] == [0, 0]
    assert len({(tmp_path / out / "deep/profile.csv").read_text() for out in ("calm", "a", "b")}) == 1
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="commands are supervised where there is fork")
def test_an_input_that_crashes_its_decoder_does_not_stop_the_batch(rows, tmp_path):
    for name in ("a", "poison", "z"):
        replace(DEEP, step_um=40).write(tmp_path / "in" / f"{name}.ome.zarr")
    command = [sys.executable, "-c", SEGFAULT, "triage", "sections", tmp_path / "in", "--out", tmp_path / "out"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, "poison.ome.zarr: crashed its decoder" in ran.stderr) == (1, True)
    assert {Path(row["volume"]).name for row in rows(tmp_path / "out/labels.csv")} == {"a.ome.zarr", "z.ome.zarr"}


@pytest.mark.parametrize("writes", [3, 12, 24])
def test_a_full_disk_leaves_no_result_and_the_same_command_then_finishes(pathtool, biopsies, tmp_path, writes):
    run = ["triage", "run", biopsies / "volumes/patient-02.ome.zarr", "--model", biopsies / "model"]
    assert pathtool(*run, "--out", tmp_path / "calm").status == 0
    run, left, rename = [*run, "--out", tmp_path / "out", "--cache", tmp_path / "cache"], [writes], os.replace

    def filling(source, target):
        left[0] -= 1
        if left[0] < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(target))
        rename(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", filling)
        full = pathtool(*run)
    assert (full.status, "No space left" in full.err, "Traceback" in full.err) == (1, True, False)
    assert not (tmp_path / "out/patient-02").exists()
    assert pathtool(*run).status == 0
    assert len({(tmp_path / out / "patient-02/profile.csv").read_text() for out in ("calm", "out")}) == 1


def test_a_cluster_that_loses_a_worker_gives_the_results_of_one_process(
    pathtool, biopsies, slides, deep, rows, tmp_path
):
    distributed = pytest.importorskip("distributed")
    triage = ["triage", "run", deep, biopsies / "volumes/patient-02.ome.zarr", "--model", biopsies / "model"]
    ihc = ["ihc", "run", *sorted(slides.glob("slides/*"))[:3], "--model", slides / "model"]
    evaluate = ["triage", "evaluate", biopsies / "labels.csv", "--hidden", 8, "--epochs", 2]
    evaluate += ["--encoder", "test_resnet", "--weights", biopsies / "model/encoder-0.safetensors"]
    jobs, cache, quiet = {"triage": triage, "ihc": ihc, "evaluate": evaluate}, tmp_path / "cache", subprocess.DEVNULL
    dask = [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    local += ["--scheduler-file", file := tmp_path / "scheduler.json"]
    processes = [subprocess.Popen([*dask, "scheduler", "--port", "0", *local], stderr=quiet)]
    processes += [
        subprocess.Popen([*dask, "worker", "--nthreads", "1", "--no-nanny", *local], stderr=quiet) for _ in range(2)
    ]
    try:
        with distributed.Client(scheduler_file=str(file)) as client:
            client.wait_for_workers(2, timeout=60)
            pids = client.run(os.getpid)

            def kill_one_at_work():
                while stored(cache) < 30:
                    time.sleep(0.002)
                os.kill(pids[next(worker for worker, tasks in client.processing().items() if tasks)], signal.SIGKILL)

            threading.Thread(target=kill_one_at_work, daemon=True).start()
            for name, job in jobs.items():
                ran = pathtool(*job, "--out", tmp_path / "spread" / name, "--cache", cache, "--scheduler", file)
                assert (ran.status, "Encoding" in ran.err) == (0, False), ran.err
                assert pathtool(*job, "--out", tmp_path / "alone" / name).status == 0
        assert sum(process.poll() == -signal.SIGKILL for process in processes) == 1
    finally:
        for process in processes:
            process.kill()
            process.wait()
    tables = {"triage/deep/profile.csv": "risk", "ihc/decisions.csv": "score", "evaluate/predictions.csv": "risk"}
    for table, column in tables.items():
        spread, alone = (
            [float(r[column] or "nan") for r in rows(tmp_path / how / table)] for how in ("spread", "alone")
        )
        np.testing.assert_allclose(spread, alone, atol=2e-6)


def test_local_workers_take_tasks_only_from_their_own_command():
    pytest.importorskip("distributed")
    from pathtool.batch.cluster import _connect

    with _connect("1") as client:
        assert client.submit(abs, -1).result() == 1
        addresses = [client.scheduler.address, *client.scheduler_info()["workers"]]
    assert [address.rpartition(":")[0] for address in addresses] == ["tls://127.0.0.1"] * 2


def test_a_half_copied_volume_gets_no_risk_unless_its_gap_is_declared_empty(pathtool, biopsies, deep, tmp_path):
    shutil.copytree(deep, half := tmp_path / "half.ome.zarr")
    shutil.rmtree(half / "0/c/1/3")
    run = ["triage", "run", "--model", biopsies / "model", "--out", tmp_path / "out"]
    for command in ([*run, half], ["convert", half, tmp_path / "copy.zarr"]):
        ran = pathtool(*command)
        assert (ran.status, "only partly copied: channel 1 breaks off" in ran.err) == (1, True)
    assert pathtool("convert", half, tmp_path / "copy.zarr", "--missing-is-empty").status == 0
    assert pathtool(*run, tmp_path / "copy.zarr").status == 0
