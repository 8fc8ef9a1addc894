"""Which of today's communities are yesterday's, or ones that ended before."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tracker.graph.edges import common_ids
from tracker.graph.index import NO_NODES, find

# The former members of ended communities are kept up to this many times the remembered nodes, so
# that a step's cost follows the remembered graph and not the length of the history.
ARCHIVE_RATIO, ARCHIVE_LEAST = 2, 10_000


def overlaps(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of labels that share nodes, and how many, most first. -1 is no label."""
    width = int(after.max(initial=0)) + 2
    keys = (before.astype(np.int64) + 1) * width + (after + 1)
    if (int(before.max(initial=0)) + 2) * width < 4 * len(keys):
        counts = np.bincount(keys)
        keys = np.flatnonzero(counts)
        counts = counts[keys]
    else:
        keys, counts = np.unique(keys, return_counts=True)
    old, new = keys // width - 1, keys % width - 1
    kept = np.flatnonzero((old >= 0) & (new >= 0))
    kept = kept[np.argsort(-counts[kept], kind="stable")]
    return old[kept], new[kept], counts[kept]


def main_flows(
    sources: np.ndarray, targets: np.ndarray, shared: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` sources in an overlap table, its main target, or -1, and how many went there."""
    target, most = np.full(count, -1), np.zeros(count, np.int64)
    found, first = np.unique(sources, return_index=True)
    target[found], most[found] = targets[first], shared[first]
    return target, most


def forebears(
    old: np.ndarray, new: np.ndarray, shared: np.ndarray, old_count: int, new_count: int
) -> np.ndarray:
    """For each new community the old one that it continues, or -1.

    The pair with the most continuing members goes first. A pair counts only if it is the main flow of
    one of its sides, so an id never follows a few strays.
    """
    main = (main_flows(old, new, shared, old_count)[0][old] == new) | (
        main_flows(new, old, shared, new_count)[0][new] == old
    )
    found, taken = [-1] * new_count, set()
    for earlier, later in zip(old[main].tolist(), new[main].tolist(), strict=True):
        if found[later] < 0 and earlier not in taken:
            found[later] = earlier
            taken.add(earlier)
    return np.array(found, np.int64)


@dataclass(frozen=True)
class Archive:
    """The last members of ended communities, oldest first, by which one that returns is known."""

    nodes: pl.Series = field(default_factory=lambda: NO_NODES)
    communities: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    silent_since: np.ndarray = field(default_factory=lambda: np.zeros(0))  # NaN if it ended otherwise

    def with_members(self, more: Archive, remembered: int) -> Archive:
        older = self._rows(find(more.nodes, self.nodes) < 0)
        last = slice(-max(ARCHIVE_RATIO * remembered, ARCHIVE_LEAST, len(more.nodes)), None)
        return Archive(
            pl.concat(common_ids(older.nodes, more.nodes), rechunk=True)[last],
            np.concatenate([older.communities, more.communities])[last],
            np.concatenate([older.silent_since, more.silent_since])[last],
        )

    def without(self, communities: np.ndarray) -> Archive:
        return self._rows(~np.isin(self.communities, communities))

    def _rows(self, kept: np.ndarray) -> Archive:
        return Archive(self.nodes.filter(kept), self.communities[kept], self.silent_since[kept])

    def recognise(self, nodes: pl.Series, labels: np.ndarray, placed: np.ndarray, count: int) -> np.ndarray:
        """For each of `count` labels of `nodes`, the ended community that it is again, or -1.

        Most of its members must have been there, and it must hold most of those that are about:
        `placed` are all the nodes with a community, of which those with a label are in question.
        """
        ids, dense = np.unique(self.communities, return_inverse=True)
        former = np.append(dense, -1)[find(self.nodes, nodes)]
        old, new, shared = overlaps(former[placed], labels[placed])
        about = np.bincount(former[placed] + 1, minlength=len(ids) + 1)[1:]
        sizes = np.bincount(labels + 1, minlength=count + 1)[1:]
        again = (2 * shared > sizes[new]) & (2 * shared > about[old])
        found = np.full(count, -1)
        found[new[again]] = ids[old[again]]
        return found
