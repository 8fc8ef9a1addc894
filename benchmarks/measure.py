"""Clocks, memory, printing and the data option, shared by the benchmarks."""

from __future__ import annotations

import argparse
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any, Generic, TypeVar

from tabulate import tabulate

T = TypeVar("T")


@dataclass(frozen=True)
class Timed(Generic[T]):
    """A result with its wall-clock seconds, and the CPU seconds of all threads and ended children."""

    value: T
    seconds: float
    cpu: float


def timed(call: Callable[[], T]) -> Timed[T]:
    def cpu() -> float:
        spent = os.times()
        return time.process_time() + spent.children_user + spent.children_system

    began, cpu_before = time.perf_counter(), cpu()
    value = call()
    return Timed(value, time.perf_counter() - began, cpu() - cpu_before)


def best_of(call: Callable[[], T], repeats: int = 3) -> Timed[T]:
    """The quickest of several calls, which leaves out compilation and most interference."""
    return min((timed(call) for _ in range(repeats)), key=lambda run: run.seconds)


def run_command(*arguments: object, **options: Any) -> Timed[str]:
    """Time `driftgraph ARGUMENTS` in a new process, and give its output. Options go to `subprocess`."""
    command = [sys.executable, "-m", "streams", *map(str, arguments)]
    return timed(lambda: subprocess.check_output(command, text=True, **options))


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    """Call a module's function in a new interpreter, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_memory_gb() -> float:
    """The most memory that this process has held. Linux only."""
    # getrusage would not do: its peak is inherited from the parent process.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e9


def show(title: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """Print rows as a Markdown table, under a title and the machine's description."""
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"\n{title} ({machine}, Python {platform.python_version()})\n")
    print(tabulate(list(rows), headers="keys", tablefmt="github", floatfmt=".3f", intfmt=","), flush=True)


def add_data_option(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "--data", type=Path, required=required, help="the public data's folder: see benchmarks/README.md"
    )
