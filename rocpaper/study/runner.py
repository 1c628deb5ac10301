"""Run every method on every replicate of every cell, in parallel and with a cache."""

import os
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
import psutil
from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from rocpaper._files import write_atomically
from rocpaper.errors import InputError, check_count
from rocpaper.study.cache import compute_cache_paths, load_rows, pickle_user_modules_by_value
from rocpaper.study.parquet import encode_parquet

# A function of a block's samples. It returns equally many rows for each replicate, in any form
# that pandas.DataFrame accepts.
type Method = Callable[[Any], Any]
type Batch = dict[str, range]  # the replicates to run, by method

_get_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Cell:
    labels: dict[str, Any]  # the first columns of each row
    draw: Callable[[range], Any]  # returns the samples of a block of replicates
    block_size: int = 1


def run_experiment(
    cells: Sequence[Cell],
    methods: Mapping[str, Method],
    replicates: int,
    store: str | Path | None = None,
    n_jobs: int = -1,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Each cell is cached in `store` as it finishes. The parameters are those of `simulate`."""
    check_count("replicates", replicates, minimum=1)
    paths = _find_cache_paths(cells, methods, store)
    rows = [{name: load_rows(path) for name, path in by_method.items()} for by_method in paths]
    batches = [
        _list_missing_batches(x, replicates, cell.block_size)
        for x, cell in zip(rows, cells, strict=True)
    ]
    jobs = [(cell, methods, batch) for index, cell in enumerate(cells) for batch in batches[index]]
    with closing(_run_jobs(jobs, n_jobs, scheduler)) as outputs:
        for cell_rows, cell_paths, cell_batches in zip(rows, paths, batches, strict=True):
            cell_outputs = list(islice(outputs, len(cell_batches)))
            for name, frames in cell_rows.items():
                frames += (new := [output[name] for output in cell_outputs if name in output])
                if new and (path := cell_paths[name]):
                    write_atomically(path, encode_parquet(pd.concat(frames)))
        next(outputs, None)  # closes the progress bar and any cluster connection
    results = pd.concat(frame for by_method in rows for x in by_method.values() for frame in x)
    return results[results["replicate"] < replicates].reset_index(drop=True)


def _find_cache_paths(
    cells: Sequence[Cell], methods: Mapping[str, Method], store: str | Path | None
) -> list[dict[str, Path | None]]:
    if store is None:
        return [dict.fromkeys(methods) for _ in cells]
    jobs = []
    for cell in cells:
        first = _compute_frames(cell, methods, dict.fromkeys(methods, range(1)))
        jobs += [(cell, name, method, first[name].to_csv()) for name, method in methods.items()]
    paths = iter(compute_cache_paths(Path(store), jobs))
    return [{name: next(paths) for name in methods} for _ in cells]


def _list_missing_batches(rows: dict[str, list], replicates: int, size: int) -> list[Batch]:
    counts = {name: x[0]["replicate"].max() + 1 if x else 0 for name, x in rows.items()}
    batches = [
        {name: range(max(start, counts[name]), min(start + size, replicates)) for name in counts}
        for start in range(0, replicates, size)
    ]
    return [batch for batch in batches if any(batch.values())]


def _compute_frames(cell: Cell, methods: Mapping[str, Method], batch: Batch) -> dict[str, Any]:
    draw = cache(cell.draw)
    frames = {}
    # BLAS may round differently on more threads, and the matrices are too small to benefit.
    with _get_thread_pools().limit(limits=1):
        for name, block in batch.items():
            if block:
                rows = methods[name](draw(block))
                columns = rows if isinstance(rows, dict) else dict(pd.DataFrame(rows).items())
                replicates = np.repeat(block, len(next(iter(columns.values()), ())) // len(block))
                labels = cell.labels | {"replicate": replicates, "method": name}
                frames[name] = pd.DataFrame(labels | columns)
    return frames


def _run_jobs(jobs: list[Any], n_jobs: int, scheduler: str | None) -> Generator[Any]:
    if not jobs:
        return
    if scheduler:
        results = _run_on_cluster(jobs, scheduler)
    else:
        backend = {"initializer": _exit_with_parent, "initargs": (os.getpid(),)}
        # The costs of the jobs differ too much for joblib's automatic batching.
        parallel = Parallel(n_jobs, return_as="generator", batch_size=1, **backend)
        results = parallel(delayed(_compute_frames)(*job) for job in jobs)
    # With disable=None, the bar is shown only on a terminal.
    yield from tqdm(results, "Simulating", len(jobs), unit="batch", leave=False, disable=None)


def _run_on_cluster(jobs: list[Any], scheduler: str) -> Generator[Any]:
    """Each task unpickles its own job, because Dask can hang if it fails to unpickle a task."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("scheduler requires Dask: install rocpaper[dask].") from None
    payloads = [_pickle_call(partial(_compute_frames, *job)) for job in jobs]
    with Client(scheduler) as client:
        futures = client.map(lambda payload: cloudpickle.loads(payload)(), payloads, pure=False)
        try:
            while futures:
                yield futures.pop(0).result()
        except ImportError as error:
            raise InputError(f"A Dask worker failed to import a module: {error}.") from None


def _pickle_call(call: Callable[[], Any]) -> bytes:
    """Send the user's modules by value or, if they hold an unpicklable object, by name."""
    with suppress(Exception), pickle_user_modules_by_value():
        return cloudpickle.dumps(call)
    return cloudpickle.dumps(call)


def _exit_with_parent(pid: int) -> None:
    """Terminate this worker when its parent exits, even if the parent was killed."""

    def wait_for_exit(process: psutil.Process) -> None:
        try:
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    threading.Thread(target=wait_for_exit, args=[psutil.Process(pid)], daemon=True).start()
