from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import tracker
from streams.cli import build_app
from streams.demo import Company, new_folder


def test_the_demo_finds_what_it_planted_and_names_its_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("driftgraph-demo").mkdir()
    Path("driftgraph-demo/messages.csv").write_text("mine")
    result = CliRunner().invoke(build_app(), ["demo"], catch_exceptions=False)
    lines = result.output.splitlines()
    assert result.exit_code == 0
    compared = [line for line in lines if line.startswith(tracker.scores.SCORED_KINDS)]
    assert [line.split()[0] for line in compared] == ["split", "merge", "birth", "death"]
    assert all("community" in line for line in compared)
    report = tmp_path.resolve() / "driftgraph-demo-2/store/report.html"
    assert lines[-1].endswith(str(report))
    assert all(team in report.read_text(encoding="utf-8") for team in ("Design", "Marketing", "Data"))
    assert Path("driftgraph-demo/messages.csv").read_text() == "mine"


def test_misses_and_false_alarms_are_shown():
    company = Company(0)
    found = pl.DataFrame({"step": 2, "kind": "death", "community": 1, "size_before": 9, "size_after": 0})
    scans = {"events": found.lazy(), "memberships": company.labels.lazy()}
    text = "\n".join(company.compare(tracker.Timeline(scans.get)))
    assert text.count("MISSED") == 4
    assert "nothing" in text and "03 Mar  community 1, 9 -> 0 people" in text


@pytest.mark.parametrize(
    ("wanted", "given"),
    [("new/deep", "new/deep"), ("empty", "empty"), ("file", "file-3"), (".", "driftgraph-demo")],
)
def test_a_taken_folder_is_never_used(wanted, given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    Path("file").touch()
    Path("file-2").symlink_to("nowhere")
    assert new_folder(Path(wanted)) == Path(given)
    assert not any(Path(given).iterdir())
