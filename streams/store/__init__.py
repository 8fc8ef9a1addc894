"""A folder that holds one stream's results, its tracker's state and the record of its input.

docs/store.md describes the format.
"""

from streams.store.reader import open_store

__all__ = ["open_store"]
