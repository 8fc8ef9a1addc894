"""The API, in this process. test_serve.py runs the real server."""

import gzip
import json
import threading

import polars as pl
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

import streams
from streams.ingestion import run_stream
from streams.service.app import build_app, token_for
from streams.service.supervisor import Runner
from streams.settings import Stream
from streams.store.status import read_status
from tests.service.helpers import (
    START,
    as_csv,
    assert_same,
    contacts,
    drop,
    expected,
    folder_stream,
    hours,
    row,
)
from tracker import InputError

TOKEN = "a-dummy-token-of-some-length"
ROWS = "/streams/chat/rows"
CSV = {"Content-Type": "text/csv"}


def client_for(*streams, token=None, limit=2**20):
    runners = {stream.name: Runner(stream, None, threading.Event()) for stream in streams}
    return TestClient(build_app(runners, token, limit), base_url="http://127.0.0.1:8750")


def as_json(rows):
    return json.loads(rows.write_json())


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    stream = folder_stream(tmp_path_factory.mktemp("calls"), name="calls")
    drop(stream.folder / "inbox" / "a.csv", contacts())
    drop(stream.folder / "inbox" / "bad.csv", b"time,source,target\nsoon,a,b\n")
    run_stream(stream)
    return stream


@pytest.fixture
def chat(tmp_path):
    stream = Stream(name="chat", source="http", store=tmp_path / "chat", every="1h")
    run_stream(stream)
    return stream


def test_the_results_are_those_of_the_library(calls):
    get, timeline = lambda path: client_for(calls).get(f"/streams/calls{path}").json(), expected()
    assert get("")["store"]["steps"] == get("/steps")["total"] == 6
    assert [step["step"] for step in get("/steps?limit=2")["steps"]] == [4, 5]
    (first,) = get("/steps?first=0&limit=1")["steps"]
    assert (first["time"], first["edges"]) == ("2025-01-06T00:00:00Z", timeline.steps["edges"][0])

    listed = get("/communities?step=2")
    assert not listed["provisional"] and get("/communities")["provisional"]
    assert [it["size"] for it in listed["communities"]] == timeline.communities.filter(step=2)[
        "size"
    ].to_list()
    community = listed["communities"][0]["community"]
    members = timeline.memberships.filter(step=2, community=community)["node"].to_list()
    page = get(f"/communities/{community}/members?step=2&offset=3&limit=5")
    assert (page["total"], [it["node"] for it in page["members"]]) == (len(members), members[3:8])

    newer = get(f"/nodes/{members[0]}/history?limit=4")
    older = get(f"/nodes/{members[0]}/history?before={newer['before']}")
    path = [(it["step"], it["community"]) for it in older["history"] + newer["history"]]
    assert (path, older["before"]) == (timeline.history(members[0]).select("step", "community").rows(), None)

    events = get("/events")
    assert [it["kind"] for it in events["events"] + events["provisional"]] == timeline.events[
        "kind"
    ].to_list()
    assert events["events"] and get(f"/events?cursor={events['cursor']}")["events"] == []


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/streams/other/steps", 404),
        ("/streams/calls/communities?step=6", 404),
        ("/streams/calls/communities/99/members", 404),
        ("/streams/calls/steps?limit=0", 422),
        (f"/streams/calls/events?cursor={10**30}", 422),
        ("/streams/calls/steps?first=1000", 200),
        ("/streams/chat/steps", 200),
        ("/streams/chat/events", 200),
        ("/streams/chat/nodes/ann/history", 200),
        ("/streams/chat/communities", 404),
        ("/ready", 200),
    ],
)
def test_requests_at_the_edges(calls, chat, path, status):
    assert client_for(calls, chat).get(path).status_code == status


def test_the_report_metrics_and_openapi(calls):
    client = client_for(calls)
    assert client.get("/streams/calls/report").text == streams.open_store(calls.store).report(title="calls")
    families = text_string_to_metric_families(client.get("/metrics").text)
    figures = {(s.name, s.labels.get("kind")): s.value for family in families for s in family.samples}
    assert figures["driftgraph_rows_read_total", None] == contacts().height
    assert figures["driftgraph_inputs", "set aside"] == 1 <= figures["driftgraph_rows_set_aside", None]
    assert figures["driftgraph_lag_seconds", None] > 0 < figures["driftgraph_step_seconds", None]
    spec = client.get("/openapi.json").json()
    assert "confidence" in spec["components"]["schemas"]["Membership"]["properties"]
    assert "post" in spec["paths"]["/streams/{name}/rows"]


def test_a_store_that_cannot_be_read_is_not_ready_and_hides_no_other(calls, tmp_path):
    client = client_for(calls, Stream(name="lost", source="inbox", store=tmp_path / "missing"))
    assert client.get("/ready").status_code == client.get("/streams/lost/steps").status_code == 503
    assert [bool(it["error"]) for it in client.get("/streams").json()] == [False, True]
    assert 'driftgraph_up{stream="lost"} 0' in client.get("/metrics").text


def test_posts_give_the_tables_of_one_file_and_a_retry_counts_once(chat):
    client = client_for(chat)
    for number, rows in enumerate(contacts().iter_slices(500)):
        key = {"Idempotency-Key": str(number)}
        body = (
            {"content": as_csv(rows), "headers": CSV | key}
            if number % 2
            else {"json": as_json(rows), "headers": key}
        )
        first = client.post(ROWS, **body)
        assert (first.status_code, first.json()["rows"], first.json()["duplicate"]) == (
            202,
            rows.height,
            False,
        )
        assert read_status(chat.store).posts_waiting == 1
        run_stream(chat)
        assert client.post(ROWS, **body).json() == first.json() | {"duplicate": True}
    assert read_status(chat.store).posts_waiting == run_stream(chat).rows == 0
    assert_same(chat.store)
    assert client.post(ROWS, json=as_json(hours(0)), headers={"Idempotency-Key": "0"}).status_code == 409


@pytest.mark.parametrize(
    ("body", "kind", "status", "says"),
    [
        (b"time,source,target\n2025-01-06,a,b\nsoon,a,b\n", "text/csv", 422, "line 3"),
        (b'[{"source": "a", "target": "b"}]', "application/json", 422, "time"),
        (b'[{"source": "a", "target": null, "time": 1}]', "application/json", 422, "empty"),
        (b'"inbox/a.csv"', "application/json", 422, "list of objects"),
        (gzip.compress(as_csv(row(START))), "text/csv", 422, "uncompressed"),
        (b"[{", "application/json", 422, "not JSON"),
        (b"x" * 1001, "text/csv", 413, "1,000 bytes"),
        (iter([b"x" * 600] * 2), "text/csv", 413, "1,000 bytes"),
        (as_csv(row(START)), "text/plain", 415, "text/csv"),
    ],
    ids=range(9),
)
def test_a_bad_post_is_refused_whole(chat, body, kind, status, says):
    reply = client_for(chat, limit=1000).post(ROWS, content=body, headers={"Content-Type": kind})
    assert (reply.status_code, says in reply.text) == (status, True)
    assert read_status(chat.store).posts_waiting == 0


def test_a_stream_of_files_takes_no_posts(calls):
    assert client_for(calls).post("/streams/calls/rows", json=as_json(hours(0))).status_code == 409


def test_any_text_is_a_node(chat):
    client, node = client_for(chat), "a/b c?'\";é"
    client.post(ROWS, json={"rows": as_json(pl.concat([hours(0), row(START, node)]))})
    run_stream(chat)
    found = client.get("/streams/chat/nodes/a%2Fb%20c%3F'%22%3B%C3%A9/history").json()
    assert [it["node"] for it in found["history"]] == [node]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.org"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
        {"Host": "rebound.example.org:8750", "Origin": "http://rebound.example.org:8750"},
        {"Host": "127.0.0.1.example.org"},
    ],
)
def test_other_pages_can_neither_read_nor_post(chat, headers):
    client = client_for(chat)
    replies = [
        client.get("/streams", headers=headers),
        client.post(ROWS, json=as_json(row(START)), headers=headers),
        client.options(ROWS, headers=headers | {"Access-Control-Request-Method": "POST"}),
    ]
    assert {reply.status_code for reply in replies} == {403}
    assert not any("access-control-allow-origin" in reply.headers for reply in replies)
    assert read_status(chat.store).posts_waiting == 0


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "localhost:9000"},
        {"Host": "[::1]:8750"},
        {"Origin": "http://127.0.0.1:8750", "Sec-Fetch-Site": "same-origin"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_its_own_user_may_read(chat, headers):
    reply = client_for(chat).get("/streams", headers=headers)
    assert (reply.status_code, reply.headers["x-frame-options"]) == (200, "DENY")


def test_with_a_token_only_the_probes_are_open(chat):
    client = client_for(chat, token=TOKEN)
    for path in ("/streams", "/metrics", "/openapi.json", "/streams/chat/report"):
        assert client.get(path).status_code == 401
    assert client.post(ROWS, json=[], headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert client.get("/ready").status_code == 200
    assert (
        client.get("/streams", headers={"Authorization": f"Bearer {TOKEN}", "Host": "graphs"}).status_code
        == 200
    )


def test_any_address_but_loopback_needs_a_token(monkeypatch):
    monkeypatch.delenv("DRIFTGRAPH_TOKEN", raising=False)
    assert [token_for(host) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    for token in ("", "short"):
        monkeypatch.setenv("DRIFTGRAPH_TOKEN", token)
        for host in ("0.0.0.0", "::", "", "graphs.example.org"):
            with pytest.raises(InputError, match="DRIFTGRAPH_TOKEN"):
                token_for(host)
    monkeypatch.setenv("DRIFTGRAPH_TOKEN", TOKEN)
    assert token_for("0.0.0.0") == TOKEN
