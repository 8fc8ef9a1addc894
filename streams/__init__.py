"""The outside world: readers, windows, sources, the store, the scheduler, HTTP and the command."""

from tracker.exports import lazy_getattr

_HOMES = {"open_store": "streams.store", "read": "streams.reading"}
__all__ = list(_HOMES)
__getattr__ = lazy_getattr(__name__, _HOMES)
