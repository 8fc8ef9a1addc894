"""The page in real Chromium. `visit` also checks for console errors and network requests."""

import numpy as np
import pytest

from tracker import Timeline
from tracker.report import paths


@pytest.fixture(scope="module")
def html(timeline, people):
    return timeline.report(nodes=people, title="<u>calls</u>")


def pixels(page, chart):
    return page.eval_on_selector(f"#{chart} canvas", "canvas => canvas.toDataURL()")


def find(page, text):
    page.fill("#search", text)
    page.keyboard.press("Enter")
    return page.inner_text("#panel")


def column(page, number):
    return page.locator(f"#event-rows td:nth-child({number})").all_inner_texts()


def test_a_click_on_a_band_shows_the_community(visit, html):
    page = visit(html)
    before = pixels(page, "raster")
    label = page.locator(".label", has_text="Blue").bounding_box()
    page.mouse.click(label["x"] + 5, label["y"] + 5)
    panel = page.inner_text("#panel")
    assert "31 members at the end" in panel
    assert "absorbed Green" in panel and "10 joined" in panel
    assert page.locator("#panel .curve").count() == 1
    assert pixels(page, "raster") != before

    page.click("#panel .chip:has-text('Green')")
    assert "merged into Blue" in page.inner_text("#panel") and "10 left" in page.inner_text("#panel")
    core = page.locator("#panel h4:has-text('Core') + .people .person").all_inner_texts()
    assert sorted(core) == [f"Zoë Surname{i}" for i in range(50, 60)]

    page.keyboard.press("Escape")
    assert page.locator(".entry").count() == 4
    page.click(".mark[aria-label*='split off']")
    assert "gave rise to <i>Gold</i>" in page.inner_text("#panel")


def test_search_shows_a_path_and_its_confidence(visit, html, timeline):
    page = visit(html)
    panel = find(page, "zoe surname20")
    sure = (timeline.history("person-20")["confidence"][2:] * 100).round().mean()
    assert page.locator("#panel .record .chip").all_inner_texts() == ["Red", "<i>Gold</i>"]
    assert "8 Jan 2025 – 15 Jan 2025" in panel and f"{int(sure + 0.5)}% sure" in panel
    assert "team: <i>Gold</i>" in panel
    assert page.get_attribute("#trail", "d")
    page.fill("#search", "nobody")
    assert page.inner_text("#matches") == "No such node."


def test_awkward_names_show_as_text(visit, html, ids):
    page = visit(html)
    for name in ids[:5]:
        find(page, name)
        assert page.inner_text("#panel h3") == name
    assert "<u>calls</u>" in page.inner_text(".eyebrow")
    assert "<i>Gold</i> split off from Red" in page.inner_text(".biggest")
    assert page.locator("img, u, bdi > *, .person > *").count() == 0


def test_the_slider_and_play_move_the_map(visit, html):
    page = visit(html)
    last = pixels(page, "map")
    page.fill("#moment", "0")
    assert page.inner_text("#moment-label") == "6 Jan 2025"
    assert pixels(page, "map") != last
    page.click("#play")
    page.wait_for_selector("#moment-label:not(:text('6 Jan 2025'))")


def test_zoom_by_drag_and_by_slider(visit, html):
    page = visit(html)
    whole, box = page.get_attribute("#flows", "viewBox"), page.locator("#alluvial").bounding_box()
    page.mouse.move(box["x"] + 0.12 * box["width"], box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.33 * box["width"], box["y"] + 30, steps=3)
    page.mouse.up()
    assert page.inner_text("#zoom-label") == "7 Jan 2025 – 9 Jan 2025"
    assert [round(float(n)) for n in page.get_attribute("#flows", "viewBox").split()] == [
        10_000,
        0,
        30_000,
        10_000,
    ]
    assert column(page, 2) == ["split"]
    assert page.locator(".entry").count() == 4, "a drag is no click"
    page.click("#zoom-reset")
    assert page.get_attribute("#flows", "viewBox") == whole
    assert "2 days" in page.inner_text("#alluvial .gap")
    page.fill("#zoom-from", "5")
    assert page.locator("#alluvial-axis span").all_inner_texts() == ["13 Jan", "14 Jan", "15 Jan"]
    assert page.locator(".gap").count() == 0


def test_events_sort_and_filter(visit, html):
    page = visit(html)
    assert column(page, 2) == ["split", "grow", "merge"]
    page.click("th[data-sort=moved]")
    assert column(page, 4) == ["12", "10", "1"]
    page.click("th[data-sort=moved]")
    assert column(page, 4) == ["1", "10", "12"]
    page.fill("#event-filter", "blue")
    assert column(page, 2) == ["grow", "merge"]
    page.click("#event-kinds [value=merge]")
    assert column(page, 3) == ["Green merged into Blue"]


def test_the_raster_names_the_node_under_the_pointer(visit, html):
    page = visit(html)
    page.hover("#raster", position={"x": 5, "y": 200})
    name = page.inner_text("#tip div")
    page.click("#raster", position={"x": 5, "y": 200})
    assert page.inner_text("#panel h3") == name


def test_a_node_outside_the_sample_is_still_found(visit, timeline, data_in, monkeypatch):
    monkeypatch.setattr(paths, "MAX_SAMPLE", 10)
    html = timeline.report()
    page = visit(html)
    assert "outside the sample" in find(page, data_in(html)["nodes"]["ids"][-1])
    assert "% sure" in page.inner_text("#panel")
    assert "the 10 most active of 60 nodes" in page.inner_text("main")


def test_an_anonymised_page_works_without_search(visit, timeline):
    page = visit(timeline.report(anonymise=True))
    assert page.is_hidden("#search")
    page.click(".entry")
    assert "10 joined" in page.inner_text("#panel")
    assert page.locator(".person").count() == 0


def test_every_kind_of_stream_fits_a_phone(visit, html, timeline_of):
    many = np.tile(np.arange(400) // 4, (3, 1))
    pages = {
        "3 communities among 60 nodes": html,
        "No steps yet": Timeline.from_tables([]).report(),
        "No communities found": timeline_of([[-1] * 9] * 3).report(),
        "2 communities among 4 nodes": timeline_of([[0, 0, 1, 1]]).report(),
        "No community remains": timeline_of([[0, 0], [-1, -2]], [1990, 1991]).report(),
        "100 communities among 400 nodes": timeline_of(
            many, nodes=[f"{i}" * 40 + "x" for i in range(400)]
        ).report(),
    }
    for headline, text in pages.items():
        page = visit(text, width=360)
        assert page.inner_text("h1") == headline
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.close()


def test_a_timeline_shows_itself_in_a_notebook(visit, timeline):
    frame = visit(timeline._repr_html_(), ready="iframe").frame_locator("iframe")
    frame.locator(".entry").first.click()
    assert frame.locator("#panel h3").inner_text() == "Community 1"
