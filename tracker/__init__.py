"""Graphs in, communities out. This package has no clock, no network and no store."""

from tracker.exports import lazy_getattr

_HOMES = {
    "InputError": "tracker.errors",
    "Step": "tracker.step",
    "Timeline": "tracker.timeline",
    "Tracker": "tracker.tracking",
    "Window": "tracker.window",
    "cluster_vectors": "tracker.family.vectors",
    "detect": "tracker.family.static",
    "detectability_threshold": "tracker.family.threshold",
    "scores": "tracker.scores",
    "smooth": "tracker.family.offline",
    "synthetic": "tracker.synthetic",
    "track": "tracker.tracking",
}
__all__ = list(_HOMES)
__getattr__ = lazy_getattr(__name__, _HOMES)
