import io
from pathlib import Path

import networkx as nx
import polars as pl
import pytest
from typer.testing import CliRunner

from streams.cli import build_app
from tracker import InputError


def run(*arguments):
    return CliRunner().invoke(build_app(), ["detect", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def barbell(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_text("source,target\n" + "".join(f"0{a},0{b}\n" for a, b in nx.barbell_graph(5, 0).edges))
    return path


def test_the_table_goes_to_standard_output_and_the_summary_beside_it(barbell):
    result = run(barbell)
    table = pl.read_csv(io.StringIO(result.stdout), infer_schema=False)
    assert table.select("node", "community").rows() == [(f"0{node}", str(node // 5)) for node in range(10)]
    assert "2 among 10 nodes" in result.stderr and "zeta: 1.000" in result.stderr


def test_options_and_an_output_file(barbell, tmp_path):
    run(barbell, "-k", 3, "--method", "laplacian", "-o", tmp_path / "found.parquet")
    assert pl.read_parquet(tmp_path / "found.parquet")["community"].n_unique() == 3


def test_negative_weights_are_taken(tmp_path):
    rows = [f"{a},{b},{1 if a % 2 == b % 2 else -1}\n" for a in range(12) for b in range(a)]
    (tmp_path / "signed.csv").write_text("source,target,weight\n" + "".join(rows))
    assert "Nishimori" in run(tmp_path / "signed.csv").stderr


def test_refusals(barbell):
    before = barbell.read_text()
    for options, message in (
        (("-o", barbell), "overwrite"),
        (("--every", "1d"), "track"),
        (("-k", 11), "only 10"),
    ):
        with pytest.raises(InputError, match=message):
            run(barbell, *options)
    assert barbell.read_text() == before


def test_the_threshold_notebook_draws_its_figure(tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    pytest.importorskip("ipykernel"), pytest.importorskip("matplotlib")
    for variable in ("TMPDIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    notebook = nbformat.read(Path(__file__).parents[2] / "notebooks" / "threshold.ipynb", as_version=4)
    settings = next(cell for cell in notebook.cells if cell.source.startswith("NODES"))
    settings.source += "\nNODES, SEEDS, ALPHAS = 500, 1, [0.5, 1.8]"
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any(
        "image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    )
