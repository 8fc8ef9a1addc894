"""The set-up script, in a copy of its own, with the commands that it starts recorded instead of run."""

import runpy
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def script(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[2] / "run.py", tmp_path)
    (tmp_path / "pyproject.toml").write_text("first")
    names = runpy.run_path(str(tmp_path / "run.py"))
    python = Path(names["PYTHON"])

    def run(*arguments, failing=None):
        modules = []

        def call(command, **options):
            modules.append(command[command.index("-m") + 1])
            if modules[-1] == "venv":
                python.parent.mkdir(parents=True)
                python.touch()
            return int(modules[-1] == failing)

        monkeypatch.setattr(subprocess, "call", call)
        monkeypatch.setattr(subprocess, "run", lambda command, **_: subprocess.CompletedProcess(command, 0))
        return names["main"](*arguments), modules

    return run


def test_it_installs_once_and_again_when_the_dependencies_change(script, tmp_path):
    assert script("demo") == (0, ["venv", "pip", "streams"])
    assert script("demo") == (0, ["streams"])
    assert script("test") == (0, ["pip", "pytest"])
    (tmp_path / "pyproject.toml").write_text("second")
    assert script("test", failing="pytest") == (1, ["pip", "pytest"])


def test_a_failed_install_is_tried_again(script):
    with pytest.raises(SystemExit, match="pip could not install"):
        script("demo", failing="pip")
    assert script("demo") == (0, ["pip", "streams"])


def test_an_unknown_task_shows_the_usage(script, capsys):
    assert script("dance") == (2, [])
    assert "python run.py demo" in capsys.readouterr().out
