import pytest
from hypothesis import HealthCheck, settings

import streams
from tracker import InputError


@pytest.fixture
def quick():
    """Hypothesis settings: seeded, short, and with no clock."""
    return settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.fixture
def write(tmp_path):
    def write(content, name="edges.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def cut():
    """A source's windows as (start, sorted rows), with a moment as ISO text."""

    def cut(source, **options):
        return [
            (
                window.time.isoformat() if hasattr(window.time, "isoformat") else window.time,
                sorted(window.edges.rows()),
            )
            for window in streams.read(source, **options)
        ]

    return cut


@pytest.fixture
def refusal():
    def refusal(source, **options):
        with pytest.raises(InputError) as caught:
            list(streams.read(source, **options))
        return str(caught.value)

    return refusal


@pytest.fixture
def small_blocks(monkeypatch):
    """Blocks of a few lines, so that small files meet every boundary that large ones do."""
    monkeypatch.setattr("streams.reading.unpack.BLOCK_BYTES", 256)
