"""Inputs spread over Dask. Workers must see the inputs, the cache and the results at the same paths."""

import pickle
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from pathio import usable_cores
from pathtool.errors import PathtoolError, UsageError
from pathtool.version import VERSION

try:
    import cloudpickle
    from distributed import Client, KilledWorker, LocalCluster, as_completed
except ImportError as error:
    raise UsageError('--scheduler needs Dask. In the checkout, run: pip install ".[dask]"') from error

_STARTING_S = 10


def as_finished(
    scheduler: str, inputs: Mapping[str, Any], work: Callable[[str, Any], Any]
) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each input's name, and the function that returns its result or raises its error."""
    # As bytes, so that a worker loads the model once, in a task, where its errors reach the user.
    packed = cloudpickle.dumps(work)
    with _connect(scheduler) as client:
        job = client.submit(bytes, packed, pure=False)
        names = {client.submit(_run, VERSION, job, name, item, pure=False): name for name, item in inputs.items()}
        for future in as_completed(names):  # type: ignore[no-untyped-call]
            yield names[future], partial(_result, future, names[future])


@contextmanager
def _connect(scheduler: str) -> Iterator[Any]:
    with ExitStack() as opened:
        address: dict[str, Any] = {"scheduler_file" if scheduler.endswith(".json") else "address": scheduler}
        if "scheduler_file" in address:
            _wait_for(Path(scheduler))
        if scheduler.isdecimal():
            address["address"] = opened.enter_context(_local_cluster(int(scheduler)))
        try:
            client = opened.enter_context(Client(**address, timeout="30s"))  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise UsageError(
                f"The scheduler {scheduler} cannot be reached ({error}). Give a number of local processes, "
                "an address such as tcp://host:8786, or a scheduler's .json file."
            ) from error
        yield client


def _wait_for(file: Path) -> None:
    """A scheduler that has just been started writes its file in a moment. Dask would wait for ever."""
    deadline = time.monotonic() + _STARTING_S
    while not file.is_file():
        if time.monotonic() > deadline:
            raise UsageError(f"{file}: does not exist. Check the path, and that its scheduler has started.")
        time.sleep(0.1)


def _local_cluster(processes: int) -> Any:
    if not 1 <= processes <= 1024:
        raise UsageError("--scheduler takes 1 to 1024 local processes.")
    return LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=processes,
        threads_per_worker=1,
        host="127.0.0.1",
        security=True,  # Without keys, any other user of this machine could have the workers run their code.
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        env={f"{library}_NUM_THREADS": max(1, usable_cores() // processes) for library in ("OMP", "MKL")},
    )


def _run(version: str, packed: bytes, name: str, item: Any) -> Any:
    if version != VERSION:
        raise PathtoolError(f"{name}: a worker has pathtool {VERSION}, not {version}. Install one version everywhere.")
    return _unpack(packed)(name, item)


_unpack = lru_cache(1)(pickle.loads)


def _result(future: Any, name: str) -> Any:
    try:
        return future.result()
    except KilledWorker as error:
        raise PathtoolError(
            f"{name}: every worker that took it died. It may be damaged, or need more memory. Run it alone."
        ) from error
