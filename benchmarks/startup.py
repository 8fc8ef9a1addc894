"""Start-up: `--help`, the first run's compilation, the cached run, and a run from a read-only install."""

from __future__ import annotations

import compileall
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Timed, best_of, run_command, show
from tracker import synthetic

ROOT = Path(__file__).resolve().parents[1]


def install(folder: Path, writable: bool) -> Callable[..., Timed[str]]:
    """Copy the packages, with no compiled kernels, and return a runner for that copy's command."""
    for package in ("tracker", "streams"):
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    home, temporary = folder / "home", folder / "tmp"
    temporary.mkdir()
    if writable:
        home.mkdir()
        compileall.compile_dir(folder, quiet=1)  # As pip does.
    else:
        # Permissions do not stop root. A file where a folder is wanted stops everyone.
        for blocked in (home, *(module.with_name("__pycache__") for module in folder.rglob("*.py"))):
            blocked.touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache"), "TMPDIR": str(temporary)}
    return lambda *arguments: run_command(*arguments, cwd=folder, env=environment, stderr=subprocess.STDOUT)


def main() -> None:
    with TemporaryDirectory() as name:
        scratch = Path(name)
        events = scratch / "events.csv"
        synthetic.lifecycle().timestamped().write_csv(events)
        usual, read_only = install(scratch / "usual", True), install(scratch / "read-only", False)
        runs = {"--help": best_of(lambda: usual("--help"), repeats=10)}
        for label, command in (("first run", usual), ("cached run", usual), ("read-only", read_only)):
            runs[label] = command("track", events, "--every", "1d", "--out", scratch / f"{label} store")
    rows = [{"what": label, "seconds": run.seconds, "CPU seconds": run.cpu} for label, run in runs.items()]
    show("start-up", rows)
    print(f"\nCompilation took {runs['first run'].seconds - runs['cached run'].seconds:.1f} s.")
    for label in ("first run", "cached run"):
        notices = [line for line in runs[label].value.splitlines() if "compil" in line.lower()]
        print(f"The {label} said: {' '.join(notices) or 'nothing about compiling'}")


if __name__ == "__main__":
    main()
