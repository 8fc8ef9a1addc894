import base64
import json
import re
import shutil
import zlib
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.timelines import labelled_tables
from tracker import Timeline

AWKWARD = ["</script><b>x", 'O\'Neil "Tex" & co', "山田太郎", "<!--<script>", "<img src=x onerror=alert(1)>"]


def build(labels, times=None, nodes=None, events=()):
    labels = np.array(labels, int)
    nodes = pl.Series(nodes or [f"n{i}" for i in range(labels.shape[1])])
    times = [None] * len(labels) if times is None else times
    return Timeline.from_tables(labelled_tables(nodes, zip(times, labels, strict=True), events))


def lifecycle(nodes):
    """60 nodes over 8 days with a weekend: 0 splits off 3 at step 2, and 1 absorbs 2 at step 6."""
    labels = np.tile(np.repeat([0, 1, 2], [30, 20, 10]), (8, 1))
    labels[2:, 18:30] = 3
    labels[6:, 50:] = 1
    labels[4:, 0] = 1
    days = [datetime(2025, 1, 6) + timedelta(days=day) for day in (0, 1, 2, 3, 4, 7, 8, 9)]
    events = [
        {"step": 2, "kind": "split", "community": 0, "others": [3]},
        {"step": 4, "kind": "grow", "community": 1},
        {"step": 6, "kind": "merge", "community": 1, "others": [2]},
    ]
    return build(labels, days, nodes, events)


@pytest.fixture(scope="session")
def timeline_of():
    """A timeline from a label for each step and node: -1 for no community, -2 for absent."""
    return build


@pytest.fixture(scope="session")
def lifecycle_of():
    return lifecycle


@pytest.fixture(scope="session")
def ids():
    return AWKWARD + [f"person-{i:02}" for i in range(len(AWKWARD), 60)]


@pytest.fixture(scope="session")
def timeline(ids):
    return lifecycle(ids)


@pytest.fixture(scope="session")
def people(ids):
    teams = ["Red"] * 18 + ["<i>Gold</i>"] * 12 + ["Blue"] * 20 + ["Green"] * 9 + ["Red"]
    names = [None] * len(AWKWARD) + [f"Zoë Surname{i}" for i in range(len(AWKWARD), 60)]
    return pl.DataFrame({"id": ids, "name": names, "gender": ["F", "M"] * 30, "team": teams})


@pytest.fixture(scope="session")
def data_in():
    """The data inside a page, with its packed arrays opened."""

    def unpack(value):
        if "packed" not in value:
            return value
        return np.frombuffer(zlib.decompress(base64.b64decode(value["packed"])), value["dtype"])

    return lambda page: json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1], object_hook=unpack)


@pytest.fixture(scope="module")
def browser():
    """Only for one module: Playwright keeps an event loop running, which would trip other tests."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        yield driver.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def visit(browser, tmp_path):
    """Open HTML in Chromium. The test fails on any console message, error, dialog or request."""
    context, trouble = browser.new_context(reduced_motion="reduce"), []
    context.set_default_timeout(20_000)
    path = tmp_path / "report.html"

    def open_page(html, width=1366, ready="body[data-ready]"):
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url != path.as_uri() and trouble.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector(ready)
        return page

    yield open_page
    context.close()
    assert trouble == []
