"""Published files give their publishers' counts. The data is not part of the project."""

import polars as pl
import pytest

import streams

CONTACTS, MESSAGES, RATED = "time,source,target", "source,target,time", "source,target,weight,time"
FILES = {
    "contacts/primaryschool.csv.gz": (242, 125_773, {"columns": CONTACTS, "every": "1h"}),
    "contacts/High-School_data_2013.csv.gz": (327, 188_508, {"columns": CONTACTS, "every": "1h"}),
    "contacts/tij_InVS.dat.gz": (92, 9827, {"columns": CONTACTS, "every": "1d"}),
    "formats/CollegeMsg.txt.gz": (1899, 59_835, {"columns": MESSAGES, "every": "1w"}),
    "formats/uci.csv.gz": (1899, 59_835, {"every": "1w"}),
    "formats/sx-mathoverflow.txt.gz": (24_818, 506_550, {"columns": MESSAGES, "every": "1mo"}),
    "formats/soc-sign-bitcoinalpha.csv.gz": (
        3783,
        24_186,
        {"columns": RATED, "every": "1mo", "negative": "ignore-weights"},
    ),
    "formats/ia-enron-employees.edges.gz": (151, 50_572, {"columns": RATED, "every": "1mo"}),
    "formats/reptilia-tortoise-network-pv.edges": (35, 104, {"columns": MESSAGES}),
    "formats/out.sociopatterns-infectious": (410, 17_298, {"every": "1h"}),
    "formats/ht2009_15min.gexf.gz": (113, 2163, {"every": "1h"}),
    "formats/dynamicTest.gexf": (4, 5, {"every": "1d"}),
    "formats/GoT_*.graphml": (338, 50, {}),
    "static/football.gml": (115, 613, {}),
}


@pytest.mark.parametrize("name", FILES)
def test_counts(public_data, name):
    nodes, rows, options = FILES[name]
    reading = streams.read(public_data / name, **options)
    edges = pl.concat(window.edges for window in reading)
    assert pl.concat([edges["source"], edges["target"]]).n_unique() == nodes
    assert reading.total == reading.used == rows
    assert edges.height == rows or ".g" in name.removesuffix(".gz")  # graph files add spells and lone nodes
