import os
from pathlib import Path

import pytest


@pytest.fixture
def public_data():
    """The project ships none of it: see benchmarks/README.md."""
    if not (folder := os.environ.get("DRIFTGRAPH_DATA")):
        pytest.skip("DRIFTGRAPH_DATA does not name the public data's folder")
    return Path(folder)
