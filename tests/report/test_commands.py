"""`report` and `export` on a store that `track` wrote."""

import io
import subprocess
import sys

import networkx as nx
import polars as pl
import pytest
from typer.testing import CliRunner

import streams
from streams.cli import build_app
from tracker import InputError, synthetic


def run(*arguments):
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    planted = synthetic.generate(nodes=400, communities=3, steps=4, mixing=0.05)

    def named(column):
        return pl.format("user{}", column).replace("user0", "=1+1").alias(column)

    planted.timestamped().with_columns(named("source"), named("target")).write_csv(folder / "calls.csv")
    people = planted.labels.filter(step=0).select(named("node"), team=pl.format("Team {}", "community"))
    people.write_csv(folder / "people.tsv", separator="\t")
    run("track", folder / "calls.csv", "--every", "1d", "--out", folder / "secret-store")
    return folder / "secret-store"


def test_export_writes_csv_to_standard_output_and_its_notice_apart(store):
    result = run("export", store, "memberships", "--format", "csv")
    table = pl.read_csv(io.BytesIO(result.stdout_bytes))
    assert table.shape == streams.open_store(store).memberships.shape
    assert "'=1+1" in table["node"] and "before 4 CSV cells" in result.stderr


def test_export_takes_its_format_from_the_file(store, tmp_path):
    run("export", store, "communities", "--step", "-1", "-o", tmp_path / "last.parquet")
    assert pl.read_parquet(tmp_path / "last.parquet")["step"].to_list() == [3, 3, 3]
    assert run("export", store, "alluvial").stdout.startswith("<svg")
    with pytest.raises(InputError, match="not a driftgraph store"):
        run("export", tmp_path, "events")


def test_gexf_gets_its_edges_from_the_tracked_file(store):
    calls = store.parent / "calls.csv"
    graph = nx.read_gexf(io.BytesIO(run("export", store, "--format", "gexf", "--edges", calls).stdout_bytes))
    assert graph.size("weight") == pl.read_csv(calls).height


def test_report_with_names_and_anonymised(store, tmp_path):
    options = ["--nodes", store.parent / "people.tsv", "-o", tmp_path / "r.html"]
    run("report", store, *options)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Team 1, " in page and "user17" in page and "secret-store" in page
    run("report", store, *options, "--anonymise")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Team 1, " in page and "user17" not in page and "secret-store" not in page


def test_export_into_a_closed_pipe_ends_quietly(store):
    command = [sys.executable, "-m", "streams", "export", store, "memberships"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
