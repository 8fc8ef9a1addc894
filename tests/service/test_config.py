import pickle
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import streams
from streams.config import load_config
from streams.ingestion import backoff
from streams.service.schedule import CronLine, is_due, trigger
from tracker import InputError

CONFIGS = Path(__file__).parents[2] / "configs"
STREAM = '[[stream]]\nname = "calls"\nsource = "inbox/*.csv"\nstore = "store/calls"\n'
SQL = '[[stream]]\nname = "a"\nstore = "a"\nquery = "SELECT 1"\ncursor = "id"\n'


def load(folder, text):
    (folder / "streams.toml").write_text(text)
    return load_config(folder / "streams.toml")


def test_paths_are_relative_to_the_file_and_a_stream_pickles(tmp_path):
    (stream,) = load(tmp_path, "\ufeff" + STREAM + 'every = "60m"\nhalf_life = 3\nschedule = 30').streams
    assert (stream.store, stream.folder) == (tmp_path / "store/calls", tmp_path)
    assert stream.binding == {"source": "files", "every": "1h", "half_life": 3}
    assert trigger(stream).interval == timedelta(seconds=30)
    assert pickle.loads(pickle.dumps(stream)) == stream


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STREAM + 'shedule = "5m"', "unknown key `shedule`. Did you mean `schedule`?"),
        (STREAM + 'half-life = "3d"', "Did you mean `half_life`?"),
        (STREAM + 'window = "1h"', "Did you mean `every`?"),
        (STREAM + "[service]\nprot = 1", "Did you mean `port`?"),
        (STREAM + '[service]\ntoken = "hunter2"', "DRIFTGRAPH_TOKEN"),
        (STREAM.replace("stream", "streams"), "Did you mean `stream`?"),
        (STREAM.replace("[[stream]]", "[stream]"), "double brackets"),
        (STREAM + STREAM.replace('"calls"', '"other"'), "two streams have the store"),
        (STREAM + STREAM.replace("store/", "other/"), "two streams have the name"),
        (STREAM.replace('store = "store/calls"', ""), "`store` is missing"),
        (STREAM.replace('name = "calls"', 'name = "a/b"'), "`name`"),
        (STREAM + 'every = "soon"', "no length"),
        (STREAM + 'every = "1h"\nlateness = "soon"', "lateness"),
        (STREAM + 'schedule = "61 * * * *"', "bad minute"),
        (STREAM + 'schedule = "* * * *"', "five fields"),
        (STREAM + 'schedule = "0s"', "no time between runs"),
        (STREAM + 'schedule = "@daily"\nschedule_timezone = "Mars/Olympus"', "time zone"),
        (STREAM + 'query = "SELECT 1"', "both `query` and `cursor`"),
        (STREAM + 'by = "tenant"', "its own stream"),
        (STREAM + "every = 1h", "line 5"),
        (SQL + 'source = "postgresql://ann:hunter2@localhost/shop"', "environment variable"),
        (SQL + 'source = "postgresql://localhost/shop?password=hunter2"', "environment variable"),
        (STREAM + 'storage_options = {client_kwargs = {aws_secret_access_key = "hunter2"}}', "environment"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(tmp_path, text, message):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, text)
    assert message in str(refusal.value) and "streams.toml" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_the_folder_example_runs_as_it_is_and_the_sql_example_loads(tmp_path, command):
    copy = shutil.copytree(CONFIGS, tmp_path / "configs", ignore=shutil.ignore_patterns("store"))
    assert command("ingest", copy / "folder.toml")[0] == 0
    assert streams.open_store(copy / "store" / "calls").steps["communities"][-1] == 3
    assert load_config(copy / "sql.toml").streams[0].kind == "sql"


def firings(line, start, count, zone="UTC"):
    when, moment, found = CronLine(line, zone), datetime.fromisoformat(start).astimezone(UTC), []
    for _ in range(count):
        moment = when.get_next_fire_time(moment, moment)
        found.append(f"{moment.astimezone(ZoneInfo(zone)):%a %d %H:%M%z}".removesuffix("+0000"))
    return found


FRIDAY = "2025-01-03T12:00Z"


@pytest.mark.parametrize(
    ("line", "start", "zone", "expected"),
    [
        ("0 9 * * 1-5", FRIDAY, "UTC", ["Mon 06 09:00", "Tue 07 09:00"]),
        ("0 9 * * 0", FRIDAY, "UTC", ["Sun 05 09:00"]),
        ("0 9 * * 7", FRIDAY, "UTC", ["Sun 05 09:00"]),
        ("0 0 7 * mon", FRIDAY, "UTC", ["Mon 06 00:00", "Tue 07 00:00", "Mon 13 00:00"]),
        ("@daily", FRIDAY, "Asia/Tokyo", ["Sat 04 00:00+0900"]),
        ("30 2 * * *", "2025-10-25T12:00Z", "Europe/Paris", ["Sun 26 02:30+0200", "Mon 27 02:30+0100"]),
        ("30 2 * * *", "2025-10-26T01:10Z", "Europe/Paris", ["Mon 27 02:30+0100"]),
        ("30 2 * * *", "2025-03-29T12:00Z", "Europe/Paris", ["Sun 30 03:00+0200", "Mon 31 02:30+0200"]),
        ("30 * * * *", "2025-10-26T00:00Z", "Europe/Paris", ["Sun 26 02:30+0200", "Sun 26 02:30+0100"]),
    ],
)
def test_a_cron_line_means_what_it_means_to_cron(line, start, zone, expected):
    assert firings(line, start, len(expected), zone) == expected


def test_a_restart_makes_up_for_a_missed_cron_time_and_no_other():
    now, yearly = datetime.now(UTC).timestamp(), CronLine("@yearly", "UTC")
    assert [is_due(yearly, last) for last in (None, now - 367 * 86_400, now)] == [True, True, False]


def test_back_off_doubles_up_to_five_minutes():
    assert [backoff(failures) for failures in (1, 2, 3, 10, 10**6)] == [1, 2, 4, 300, 300]
