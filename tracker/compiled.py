"""How kernels are compiled and spread over threads.

Kernels are serial and release the GIL. A plain thread pool runs them, because numba's own
`parallel=True` aborts when two threads call it, or kills forked children, depending on its backend.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import event

# Under this many entries, waking a thread costs more than it saves.
MIN_THREADED_WORK = 100_000
# `nsz` and friends let LLVM vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "reassoc"},
    "no_cfunc_wrapper": True,
}


class _CompilationNotice(event.Listener):
    """Says once why the first run is slow. Numba raises the event only when its cache misses."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("tracker."):
            self.said = True
            logging.getLogger("driftgraph").warning(
                "driftgraph: compiling kernels; later runs use the cache."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if any cache folder can be written."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)


def thread_count() -> int:
    """The usable cores, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="driftgraph")


def in_threads(function: Any, offsets: np.ndarray, *arguments: Any, cost: int = 1) -> list[int]:
    """Call `function(first, last, *arguments)` over ranges that cover every item, and return their bounds.

    Item i is worth `cost * (offsets[i + 1] - offsets[i])`. What an item computes must not depend on
    the range that it falls in: that keeps results the same for every thread count.
    """
    items, work = len(offsets) - 1, int(offsets[-1])
    threads = min(thread_count(), work * cost // MIN_THREADED_WORK)
    if threads < 2:
        function(0, items, *arguments)
        return [0, items]
    shares = (np.arange(1, threads) * work // threads).astype(offsets.dtype)
    cuts = [0, *np.searchsorted(offsets, shares).tolist(), items]
    pool = _pool(os.getpid())
    others = [pool.submit(function, cuts[i], cuts[i + 1], *arguments) for i in range(1, threads)]
    function(0, cuts[1], *arguments)
    for other in others:
        other.result()
    return cuts
