import os
import signal
from http.client import HTTPConnection
from pathlib import Path

import pytest
from typer.testing import CliRunner

from streams import cluster
from streams.cli import build_app
from streams.ingestion import files_stream, track_stream
from streams.store.position import Position
from streams.store.writer import writing
from tracker import InputError, synthetic

distributed = pytest.importorskip("distributed")
pytest.importorskip("cryptography")

STREAMS, STEPS = 16, 5


@pytest.fixture(scope="module")
def client():
    with cluster.connect(workers=2) as client:
        yield client


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for seed in range(STREAMS):
        planted = synthetic.generate(nodes=90, communities=3, steps=STEPS, switching=0.1, seed=seed)
        planted.timestamped().write_csv(folder / f"{seed}.csv")
    return folder


def streams_into(out, inputs, count=STREAMS):
    return [files_stream(inputs / f"{n}.csv", out / str(n), name=f"s{n}", every="1d") for n in range(count)]


@pytest.fixture(scope="module")
def serial(inputs, tmp_path_factory):
    out = tmp_path_factory.mktemp("serial")
    results = list(cluster.run_streams(streams_into(out, inputs), track_stream))
    assert [result.outcome.steps for result in results] == [STEPS] * STREAMS
    return out


def rows_counted(store):
    with writing(store) as writer:
        return Position.of(writer).rows_read


def job_that_dies_once(marker):
    """The worker that first reaches the third window of stream s5 is killed, with two windows committed."""

    def job(stream):
        from streams.ingestion import run

        def progress(stage, done, total):
            if (stream.name, stage, done) == ("s5", "tracking", 2) and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

        run.COMMIT_SECONDS, run.COMMIT_SHARE = (0, float("inf")) if stream.name == "s5" else (10, 0.1)
        return track_stream(stream, progress=progress)

    return job


@pytest.mark.parametrize("kill", [False, True])
def test_two_workers_give_the_serial_tables(client, inputs, serial, tmp_path, assert_same_tables, kill):
    job = job_that_dies_once(tmp_path / "killed") if kill else track_stream
    workers = set(client.run(os.getpid).values())
    results = {
        it.stream.name: it for it in cluster.run_on(client, streams_into(tmp_path / "out", inputs), job)
    }
    assert [result.error for result in results.values()] == [""] * STREAMS
    assert len(workers & set(client.run(os.getpid).values())) == 2 - kill
    assert results["s5"].outcome.steps_added == STEPS - 2 * kill
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == sorted(map(str, range(STREAMS)))
    for name in map(str, range(STREAMS)):
        assert_same_tables(tmp_path / "out" / name, serial / name)
        assert rows_counted(tmp_path / "out" / name) == (inputs / f"{name}.csv").read_text().count("\n") - 1


def test_a_stream_given_twice_is_counted_once(client, inputs, serial, tmp_path, assert_same_tables):
    results = cluster.run_on(client, streams_into(tmp_path, inputs, 1) * 2, track_stream)
    assert sorted(result.outcome.steps_added for result in results) == [0, STEPS]
    assert_same_tables(tmp_path / "0", serial / "0")


def test_one_failure_stops_no_other_and_paths_are_the_callers(client, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("good.csv").write_bytes((inputs / "0.csv").read_bytes())
    both = [files_stream(f"{name}.csv", name, name=name, every="1d") for name in ("missing", "good")]
    blocked = files_stream("good.csv", "good.csv/store", name="blocked")
    results = {it.stream.name: it for it in cluster.run_on(client, [blocked, *both], track_stream)}
    assert "cannot write in" in results["blocked"].error
    assert "missing.csv" in results["missing"].error
    assert results["good"].outcome.steps == STEPS
    assert rows_counted(tmp_path / "good") == results["good"].outcome.rows


def test_the_local_cluster_is_private(client):
    addresses = [client.scheduler.address, *client.run(os.getpid)]
    assert all(address.startswith("tls://127.0.0.1:") for address in addresses)
    assert client.cluster.scheduler.http_server.address == "127.0.0.1"
    pages = HTTPConnection("127.0.0.1", client.cluster.scheduler.http_server.port)
    pages.request("GET", "/health")
    assert pages.getresponse().status == 404
    pages.close()


def test_a_worker_on_another_disk_writes_nothing(inputs, tmp_path):
    stream = streams_into(tmp_path, inputs, 1)[0]
    outcome, error = cluster._on_worker(stream, tmp_path / "unseen", track_stream)
    assert outcome is None and "does not share" in error
    assert not stream.store.exists()


def test_ingest_joins_a_running_scheduler(inputs, serial, tmp_path, assert_same_tables):
    config = tmp_path / "streams.toml"
    table = "[[stream]]\nname = '{0}'\nsource = '{1}'\nstore = '{0}'\nevery = '1d'\nsettle = 0\n"
    config.write_text(table.format("good", inputs / "0.csv") + table.format("bad", "gone/*.csv"))
    where = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None, **where) as running:
        flags = ["--retries", "0", "--cluster", running.scheduler_address]
        result = CliRunner().invoke(build_app(), ["ingest", str(config), *flags], catch_exceptions=False)
        (worker,) = running.workers.values()
        assert worker.state.executed_count == 2
    assert result.exit_code == 1
    assert "driftgraph: bad: cannot list" in result.stderr
    assert_same_tables(tmp_path / "good", serial / "0")


@pytest.mark.parametrize(
    ("workers", "address", "message"),
    [(2, "tcp://127.0.0.1:1", "only one"), (0, None, "1 or more"), (None, "", "is empty")],
)
def test_impossible_choices_are_refused(workers, address, message):
    with pytest.raises(InputError, match=message):
        list(cluster.run_streams([], workers=workers, address=address))


@pytest.mark.parametrize("address", ["foo://127.0.0.1:1", "127.0.0.1:x", "tls://127.0.0.1:1"])
def test_an_unusable_address_is_refused_before_connecting(address, monkeypatch):
    monkeypatch.setattr(distributed, "Client", None)
    with pytest.raises(InputError, match="cannot join the cluster"), cluster.connect(address=address):
        pass
