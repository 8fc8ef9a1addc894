"""Set up driftgraph in its own virtual environment (.venv), then run something in it.

python run.py demo [OPTIONS]    track a generated stream, and write its report
python run.py test [OPTIONS]    run the tests; the options go to pytest
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
OLDEST_PYTHON = (3, 11)


def attempt(command: "list[str]", remedy: str) -> None:
    if subprocess.call(command, cwd=ROOT):
        sys.exit(f"run.py: {remedy}")


def has_pip() -> bool:
    check = [PYTHON, "-m", "pip", "--version"]
    return Path(PYTHON).exists() and not subprocess.run(check, capture_output=True).returncode


def install(task: str, requirement: str) -> None:
    """Install once for each task, and again when the dependencies change or the checkout moves."""
    receipt = VENV / f"installed-for-{task}"
    wanted = os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()
    if Path(PYTHON).exists() and receipt.exists() and receipt.read_bytes() == wanted:
        return
    print(f"Installing driftgraph in {VENV}. The first time takes a minute or two.", flush=True)
    if not has_pip():
        attempt(
            [sys.executable, "-m", "venv", str(VENV)],
            f"could not create {VENV}. On Debian or Ubuntu, install the package python3-venv first.",
        )
    attempt(
        [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", requirement],
        "pip could not install the dependencies. Mend the cause above, then run this again.",
    )
    receipt.write_bytes(wanted)


def main(task: str = "", *options: str) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("run.py: driftgraph needs Python {}.{} or newer. Run this with one.".format(*OLDEST_PYTHON))
    if task == "demo":
        install(task, ".")
        return subprocess.call([PYTHON, "-P", "-m", "streams", "demo", *options])
    if task == "test":
        install(task, ".[test]")
        return subprocess.call([PYTHON, "-m", "pytest", *options], cwd=ROOT)
    print(__doc__)
    return 0 if task in ("-h", "--help") else 2


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
