"""Where torch runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

import torch
from threadpoolctl import ThreadpoolController

from tracker.errors import InputError

DEVICES = ("auto", "cpu", "cuda")
# The counts belong to the process, so one stream must not restore them while another computes.
_THREAD_COUNTS = RLock()


def choose_device(name: str) -> torch.device:
    """The device called `name`; "auto" is CUDA where there is one, else the CPU."""
    if name not in DEVICES:
        raise InputError(f"Unknown device {name!r}. Choose one of: {', '.join(DEVICES)}.")
    if name == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise InputError(
            f'device="cuda" needs a GPU, and PyTorch {torch.__version__} sees none. '
            'Install a CUDA build of PyTorch on a machine with one, or use device="auto".'
        )
    return torch.device("cpu")


@contextmanager
def repeatable() -> Iterator[None]:
    """Run torch and BLAS on one CPU thread, because their sums round by how the work is divided."""
    with _THREAD_COUNTS, _libraries().limit(limits=1, user_api="blas"), torch.inference_mode(False):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


@cache
def _libraries() -> ThreadpoolController:
    """Finding the loaded libraries takes longer than a small step."""
    return ThreadpoolController()
