"""Edge data as people have it, to checked rows and windows. One reader serves library, command and service.

bytes (unpack) -> cells (formats) -> roles -> ids, times, weights (normalise) -> Rows -> windows (cutting)
"""

from streams.reading.batches import read_batches, read_rows
from streams.reading.cutting import Reading, read
from streams.reading.files import expand, is_data_file, natural_key
from streams.reading.formats import read_table
from streams.reading.options import ReadOptions
from streams.reading.rows import Rows
from streams.reading.unpack import Blob

__all__ = [
    "Blob",
    "ReadOptions",
    "Reading",
    "Rows",
    "expand",
    "is_data_file",
    "natural_key",
    "read",
    "read_batches",
    "read_rows",
    "read_table",
]
