"""MinCutPool: a sparse layer for your own networks, and the refinement built on it. Needs torch."""

from importlib.util import find_spec

from tracker.errors import InputError
from tracker.exports import lazy_getattr

if find_spec("torch") is None:
    raise InputError(
        'refine="mincut" and device="cuda" need PyTorch, which is not installed. '
        'In a clone of driftgraph, run: pip install ".[refine]"'
    )

_HOMES = {
    "GraphBatch": "tracker.refine.batch",
    "MinCutPool": "tracker.refine.layer",
    "Pooled": "tracker.refine.layer",
    "mincut_losses": "tracker.refine.layer",
    "mincut_pool": "tracker.refine.layer",
}
__all__ = list(_HOMES)
__getattr__ = lazy_getattr(__name__, _HOMES)
