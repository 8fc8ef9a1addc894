"""Files through fsspec."""

import fsspec
import pytest

from streams import secrets
from streams.ingestion import run_stream
from streams.settings import Stream
from streams.sources import SourceDownError
from tests.service.helpers import as_csv, assert_same, drop, hours, notices
from tracker import InputError


def test_s3_objects_count_once_and_a_missing_bucket_or_server_is_down(s3, tmp_path, closed_port):
    bucket = fsspec.filesystem("s3", **secrets.expand(s3))
    stream = Stream(source="s3://calls/inbox/*.csv", storage_options=s3, store=tmp_path, every="1h")
    with pytest.raises(SourceDownError, match="s3://calls"):
        run_stream(stream)
    bucket.mkdir("calls")
    assert run_stream(stream).steps == 0
    bucket.pipe({"calls/inbox/a.csv": as_csv(hours(0, 2)), "calls/inbox/README.md": b"?"})
    assert run_stream(stream).rows == hours(0, 2).height
    bucket.pipe(
        {
            "calls/inbox/a.csv": as_csv(hours(0, 3)),
            "calls/inbox/b.csv": as_csv(hours(4, 5)),
            "calls/inbox/c.csv": as_csv(hours(4, 5)),
        }
    )
    run_stream(stream)
    bucket.pipe("calls/inbox/b.csv", as_csv(hours(4, 5)).replace(b"n1", b"n2"))
    assert run_stream(stream.model_copy(update={"source": "s3://calls/inbox"})).rows == 0
    assert notices(stream) == {"b.csv": "rewritten", "c.csv": "duplicate"}

    away = s3 | {
        "endpoint_url": f"http://127.0.0.1:{closed_port}",
        "config_kwargs": {"retries": {"max_attempts": 0}},
    }
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SourceDownError):
        patch.setattr("s3fs.S3FileSystem.retries", 1)
        run_stream(stream.model_copy(update={"storage_options": away}))
    assert_same(stream.store)
    assert not any(b"dummy" in path.read_bytes() for path in stream.store.iterdir())


def test_a_file_system_that_writes_in_place_is_given_time_to_settle(tmp_path):
    stream = Stream(source=(tmp_path / "inbox").as_uri(), store=tmp_path / "store", every="1h")
    drop(tmp_path / "inbox" / "a.csv", hours(0, 2))
    drop(tmp_path / "inbox" / "b.csv", hours(3, 5), age=0)
    run_stream(stream)
    assert notices(stream) == {"b.csv": "waiting"}
    drop(tmp_path / "inbox" / "b.csv", hours(3, 5))
    run_stream(stream)
    assert_same(stream.store)


def test_a_value_from_the_environment_is_hidden_in_names(tmp_path, monkeypatch):
    stream = Stream(
        source="file://" + str(tmp_path) + "/${PLACE}/*.csv", store=tmp_path / "store", every="1h"
    )
    with pytest.raises(InputError, match="PLACE is not set"):
        run_stream(stream)
    monkeypatch.setenv("PLACE", "hunter2")
    drop(tmp_path / "hunter2" / "a.csv", hours(0))
    drop(tmp_path / "hunter2" / "b.csv", b"time,source,target\nsoon,a,b\n")
    assert run_stream(stream).rows == hours(0).height
    assert not any(b"hunter2" in path.read_bytes() for path in stream.store.iterdir())
