from pathlib import Path

import pytest


@pytest.fixture
def public_data():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not (folder / "static").is_dir():
        pytest.skip("the public data is absent")
    return folder
