"""The SQL source, on SQLite and on PostgreSQL."""

import os
import threading
import uuid

import pytest
import sqlalchemy as sa

import streams
from streams import secrets
from streams.ingestion import run_stream, run_with_retries
from streams.settings import Stream
from streams.sources import SourceDownError
from streams.store.status import read_status
from tests.service.helpers import START, assert_same, contacts, hours
from tracker import InputError


class Database:
    def __init__(self, folder, source):
        self.folder, self.source = folder, source
        self.engine = sa.create_engine(secrets.expand_url(source), poolclass=sa.NullPool)
        self.table = sa.Table(
            f"calls_{uuid.uuid4().hex}",
            sa.MetaData(),
            sa.Column("seq", sa.Integer),
            sa.Column("time", sa.DateTime(timezone=True)),
            sa.Column("source", sa.Text),
            sa.Column("target", sa.Text),
        )
        self.table.create(self.engine)
        self.rows = contacts().with_row_index("seq").to_dicts()

    def execute(self, *arguments):
        with self.engine.begin() as connection:
            connection.execute(*arguments)

    def insert(self, rows):
        self.execute(self.table.insert(), rows)

    def stream(self, **settings):
        query = f"SELECT * FROM {self.table.name} WHERE COALESCE(source, '') NOT LIKE '% :odd%' -- a remark"
        usual = {"source": self.source, "query": query, "cursor": "seq", "every": "1h"}
        return Stream(**usual | settings, store=self.folder / "store", folder=self.folder)


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path, monkeypatch):
    if request.param == "sqlite":
        return Database(tmp_path, f"sqlite:///{tmp_path}/my calls é.db")
    port, password = request.getfixturevalue("postgres")
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DB_PASSWORD", password)
    return Database(tmp_path, f"postgresql://tester:${{DB_PASSWORD}}@127.0.0.1:{port}/postgres")


@pytest.mark.parametrize(("cursor", "overlap"), [("seq", 2000), ("time", 1)])
def test_rows_in_several_polls_give_the_tables_of_one_file(db, monkeypatch, cursor, overlap):
    monkeypatch.setattr("streams.sources.sql.BATCH_ROWS", 300)
    stream = db.stream(cursor=cursor, overlap=overlap)
    assert run_stream(stream).steps == 0
    # A poll falls between two identical rows, which share the cursor's last value.
    rows = contacts().rows()
    cut = next(at for at in range(1000, len(rows)) if rows[at - 1] == rows[at])
    for part in (db.rows[:cut], db.rows[cut : cut + 1], db.rows[cut + 1 :]):
        db.insert(part)
        assert run_stream(stream).rows == len(part)
    assert run_stream(stream).rows == 0
    assert_same(stream.store)


def test_a_row_that_commits_after_later_ones_is_not_lost(db):
    stream = db.stream(overlap=100)
    db.insert(db.rows[:-50] + db.rows[-49:])
    run_stream(stream)
    db.insert([db.rows[-50]])
    assert run_stream(stream).rows == 1
    assert_same(stream.store)


def test_a_run_that_stops_midway_goes_on_from_its_last_batch(db, monkeypatch):
    monkeypatch.setattr("streams.sources.sql.BATCH_ROWS", 300)
    stream, stop = db.stream(overlap=100), threading.Event()
    db.insert(db.rows)
    first = run_stream(stream, stop=stop, progress=lambda stage, done, total: done == 1 and stop.set())
    assert (first.rows, run_stream(stream).rows) == (600, len(db.rows) - 600)
    assert_same(stream.store)


def test_a_changed_row_is_flagged_and_a_reloaded_table_is_not_counted_again(db):
    stream = db.stream()
    db.insert(db.rows)
    run_stream(stream)
    db.execute(db.table.delete())
    assert run_stream(stream).notices == []
    db.insert([*db.rows[:-1], db.rows[-1] | {"target": "other"}])
    outcome = run_stream(stream)
    assert (outcome.rows, [notice.kind for notice in outcome.notices]) == (0, ["rewritten"])
    assert_same(stream.store)


def test_bad_rows_are_set_aside_and_the_stream_goes_on(db):
    stream = db.stream()
    db.insert([{"seq": -2, "time": START, "source": None, "target": "a"}])
    run_stream(stream)
    db.insert([{"seq": -1, "time": None, "source": "a", "target": "b"}])
    run_stream(stream)
    db.insert([*db.rows, db.rows[0] | {"seq": None}])
    run_stream(stream)
    status = read_status(stream.store)
    assert sum(status.rows_set_aside.values()) == 3 and "no id" in status.rows_set_aside
    assert [notice.input for notice in status.notices] == ["seq is null"]
    assert_same(stream.store)


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_the_types_that_real_tables_have(db):
    query = """
        SELECT n::numeric AS seq, DATE '2025-01-06' + n AS day, md5(n::text)::uuid AS payer,
               7::bigint AS payee, (n / 4.0)::numeric(8, 2) AS amount,
               '{"a": [1, "b"]}'::jsonb AS extra, '\\x00'::bytea AS blob
        FROM generate_series(1, 4) n
    """
    stream = db.stream(
        query=query, columns="time=day,source=payer,target=payee,weight=amount", every="1d", overlap=2
    )
    assert [run_stream(stream).rows for _ in range(2)] == [4, 0]
    assert read_status(stream.store).rows_set_aside == {}
    nodes = streams.open_store(stream.store).memberships.filter(step=0)["node"]
    assert set(nodes) == {"7", "c4ca4238-a0b9-2382-0dcc-509a6f75849b"}


def test_a_wrong_query_fails_the_run_and_skips_no_row(db):
    db.insert(db.rows)
    with pytest.raises(SourceDownError, match="nowhere"):
        run_stream(db.stream(query="SELECT * FROM nowhere"))
    with pytest.raises(InputError, match="time"):
        run_stream(db.stream(query=f"SELECT seq, source, target FROM {db.table.name};", every=None))
    assert run_stream(db.stream()).rows == len(db.rows)


def test_a_missing_database_is_retried_with_back_off_and_never_created(tmp_path, monkeypatch):
    class Clock:
        def __init__(self):
            self.waits = []

        def is_set(self):
            return False

        def wait(self, seconds):
            self.waits.append(seconds)
            assert not (tmp_path / "calls.db").exists()
            if len(self.waits) == 3:
                found = Database(tmp_path, f"sqlite:///{tmp_path}/calls.db")
                found.insert(hours(0).with_row_index("seq").to_dicts())
                found.execute(sa.text(f"CREATE VIEW calls AS SELECT * FROM {found.table.name}"))

    clock = Clock()
    stream = Stream(
        source="sqlite:///calls.db",
        query="SELECT * FROM calls",
        cursor="seq",
        store=tmp_path / "store",
        folder=tmp_path,
    )
    assert run_with_retries(stream, stop=clock).rows == hours(0).height
    assert clock.waits == [1, 2, 4]


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
@pytest.mark.parametrize("source", [None, "${DB_URL}"])
def test_a_password_reaches_no_message_and_no_store(db, monkeypatch, command, source):
    db.insert(db.rows[:10])
    monkeypatch.setenv("DB_URL", db.source.replace("${DB_PASSWORD}", "wrong-hunter2"))
    monkeypatch.setenv("DB_PASSWORD", "wrong-hunter2")
    stream = db.stream(source=source or db.source)
    with pytest.raises(SourceDownError, match="authentication failed") as failure:
        run_stream(stream)
    printed = command("status", stream.store)[1]
    assert "authentication failed" in printed
    assert "hunter2" not in printed + str(failure.value)
    assert not any(b"hunter2" in path.read_bytes() for path in stream.store.iterdir())


def test_a_row_that_commits_behind_the_overlap_is_reported_and_old_rows_may_be_deleted(db):
    stream = db.stream(overlap=10)
    db.insert(db.rows[:100] + db.rows[102:500])
    assert run_stream(stream).notices == []
    db.execute(db.table.delete().where(db.table.c.seq < 50))
    db.insert(db.rows[500:600])
    assert run_stream(stream).notices == []
    for missed in (1, 2):
        db.insert([db.rows[99 + missed], db.rows[599 + missed]])
        assert [run_stream(stream).rows for _ in range(2)] == [1, 0]
        status = read_status(stream.store)
        assert status.needs_attention and sum(status.rows_set_aside.values()) == missed
