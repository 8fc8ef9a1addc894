"""Round trips and invariants on generated input."""

import csv
import io
import json
import unicodedata
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streams
from streams.reading import ReadOptions, read_rows
from streams.windows import Windows, ordinal
from tracker import InputError

TRICKY = st.sampled_from(
    ["007", "NA", "#tag", "%x", "1e3", "9" * 20, "a b", 'a"b', '"a"', "a,b", "é", "-", "true"]
)
IDS = TRICKY | st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=2, max_size=6).filter(
    lambda text: unicodedata.is_normalized("NFC", text) and text.strip("#%`/") and text[0] != "["
)
TIMES = st.datetimes(datetime(1991, 1, 1), datetime(2037, 1, 1), timezones=st.just(UTC))
ROWS = st.lists(
    st.tuples(IDS, IDS, st.integers(0, 10**6).map(lambda n: n / 4), TIMES), min_size=1, max_size=12
)
NAMES = ("source", "target", "weight", "time")
SPELLINGS = [
    datetime.isoformat,
    lambda time: time.astimezone(ZoneInfo("Asia/Kathmandu")).isoformat(" "),
    lambda time: f"{time:%d %B %Y %I:%M:%S.%f %p}",
    lambda time: (time - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1) * 1000,
]
WHOLE = ReadOptions(recipients="none")


def test_delimited_text_round_trip(quick, small_blocks):
    @quick
    @given(
        ROWS,
        st.sampled_from(",;\t| "),
        st.sampled_from(["\n", "\r\n", "\r"]),
        st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        st.sampled_from(SPELLINGS),
    )
    def check(rows, separator, ending, quoting, encoding, spell):
        file = io.StringIO()
        writer = csv.writer(file, delimiter=separator, lineterminator=ending, quoting=quoting)
        writer.writerows([NAMES, *((u, v, weight, spell(time)) for u, v, weight, time in rows)])
        assert read_rows(file.getvalue().encode(encoding), WHOLE).frame.rows() == rows

    check()


def test_json_lines_and_parquet_round_trip(quick):
    @quick
    @given(ROWS, st.sampled_from(SPELLINGS), st.booleans())
    def check(rows, spell, escaped):
        records = [dict(zip(NAMES, (*row[:3], spell(row[3])), strict=True)) for row in rows]
        lines = "\n".join(json.dumps(record, ensure_ascii=escaped) for record in records)
        parquet = io.BytesIO()
        pl.DataFrame(records).write_parquet(parquet)
        for source in (lines.encode(), parquet.getvalue(), records):
            assert read_rows(source, WHOLE).frame.rows() == rows

    check()


def test_any_text_is_read_or_refused_and_every_row_is_counted(quick):
    cells = st.sampled_from(
        [
            "a",
            "b",
            "",
            " ",
            '"',
            "1",
            "-1",
            "1,5",
            "nan",
            "#",
            "2024-01-01",
            "1/2/24",
            "1e999",
            "a;b",
            "é",
            "\0",
        ]
    )
    headers = st.sampled_from(["", "from,to\n", "from,to,time\n", "from,to,start,end\n", "from,to,weight\n"])

    @pytest.mark.filterwarnings("error")
    @quick
    @given(
        headers,
        st.lists(st.lists(cells, min_size=1, max_size=4), max_size=5),
        st.sampled_from([None, "1d", 1]),
        st.booleans(),
    )
    def check(header, rows, every, skip):
        content = header + "".join(",".join(row) + "\n" for row in rows)
        try:
            reading = streams.read(content.encode(), every=every, skip_bad_rows=skip)
        except InputError as error:
            assert "\n" not in str(error)
            return
        edges = sum(window.edges.height for window in reading)
        assert edges == reading.used or ("end" in header and edges >= reading.used)

    check()


CLOCK_CHANGES = [
    ("Europe/Paris", datetime(2024, 3, 31, tzinfo=UTC)),
    ("Europe/Paris", datetime(2024, 10, 27, tzinfo=UTC)),
    ("America/Sao_Paulo", datetime(2017, 10, 15, tzinfo=UTC)),  # midnight itself is skipped
    ("America/Sao_Paulo", datetime(2018, 2, 18, tzinfo=UTC)),
    ("America/Havana", datetime(2024, 11, 3, tzinfo=UTC)),  # and here repeated
    ("Asia/Kolkata", datetime(2024, 2, 29, tzinfo=UTC)),
    ("UTC", datetime(1970, 1, 1, tzinfo=UTC)),
]


@pytest.mark.parametrize("every", ["15m", "1h", "90m", "2h", "6h", "1d", "1w", "1mo"])
@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
def test_windows_tile_time_across_a_clock_change(zone, change, every):
    windows = Windows(every, zone)
    times = pl.datetime_range(change - timedelta(days=2), change + timedelta(days=2), "5m", eager=True)
    starts = windows.starts(times)
    ends, ticks = windows.ends(starts), times.to_physical()
    assert (starts.to_physical() <= ticks).all() and (ticks < ends.to_physical()).all()
    assert starts.unique().sort()[1:].equals(ends.unique().sort()[:-1])
    assert windows.starts(starts).equals(starts)
    if every == "1d":
        assert starts.dt.date().to_list() == [time.astimezone(ZoneInfo(zone)).date() for time in times]
    spanning = windows.assign(pl.DataFrame({"time": times[:1], "end": times[-1:]}))
    assert spanning["window"].to_physical().to_list() == starts.to_physical().unique().sort().to_list()


def test_days_follow_daylight_saving_and_a_repeated_hour_is_two_windows():
    paris = ZoneInfo("Europe/Paris")
    days, day = Windows("24h", "Europe/Paris"), datetime(2024, 10, 27, tzinfo=paris)
    assert ordinal(days.end(day)) - ordinal(day) == 25 * 3600
    hours, first = Windows("1h", "Europe/Paris"), datetime(2024, 10, 27, 2, tzinfo=paris)
    assert ordinal(hours.end(first)) == ordinal(first.replace(fold=1))
    assert not hours.closed(first, first.replace(fold=1, minute=59))
    assert hours.closed(first, datetime(2024, 10, 27, 3, tzinfo=paris))
