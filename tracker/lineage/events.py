"""From one partition to the next: lasting ids, and the events that tell what happened."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tracker.lineage.alignment import Archive, forebears, main_flows, overlaps
from tracker.lineage.roster import Roster

# A community has events once it is solid and has this many members, or this share of all nodes.
MIN_MEMBERS, MIN_SHARE = 5, 0.05
# A tree, such as a star, needs this many members, and the share of the typical size given below.
MIN_TREE = 10
# A sparse one could be chance: unless it has this many edges a member, or this share of the typical
# member's community, it must first last some steps.
DENSE, SIZEABLE, PROBATION = 2.0, 0.25, 2
# It is mature once its members are this sure on average, or after this many steps. Until then, its
# splits and merges only correct a first guess.
SURE, MATURING_STEPS = 0.9, 3
# Less sure than this, a young community is still finding its members, which is not growth.
COMPLETE = 0.98
# A node's community says where it came from only after this many steps in it.
TENURE = 3
# Growing or shrinking is a change by a fifth, by this many nodes and by this many deviations.
RESIZE, MIN_RESIZE, RESIZE_DEVIATIONS = 0.2, 4, 3.0
# What is left of a community that lost more than this of its recent size dies, wherever it goes.
WITHERED = 2 / 3
RECENT = 0.8


class Event(NamedTuple):
    kind: str
    community: int
    others: list[int]
    size_before: int
    size_after: int
    members: np.ndarray  # rows


class Naming(NamedTuple):
    """For each of a step's labels: the last step's label that it continues, or -1, and its id."""

    forebears: np.ndarray
    ids: np.ndarray
    revived: np.ndarray


@dataclass(frozen=True)
class Lineage:
    """`labels` and `tenure` have a row for each node; a label is a place in the roster."""

    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    tenure: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    roster: Roster = field(default_factory=Roster.blank)
    archive: Archive = field(default_factory=Archive)
    next_id: int = 0
    steps: int = 0

    def node_ids(self) -> np.ndarray:
        """Each node's community id, or -1."""
        return np.append(self.roster.ids, -1).take(self.labels)

    def established(self) -> np.ndarray:
        """Each node's label if its community is mature and proven, or -1."""
        return np.where(
            np.append(self.roster.mature & self.roster.proven, False)[self.labels], self.labels, -1
        )

    def renamed(self, ids: Mapping[int, int], next_id: int) -> Lineage:
        def rename(old: np.ndarray) -> np.ndarray:
            return pl.Series(old).replace(dict(ids)).to_numpy().copy() if ids else old

        roster = replace(self.roster, ids=rename(self.roster.ids))
        archive = replace(self.archive, communities=rename(self.archive.communities))
        used = max(roster.ids.max(initial=-1), archive.communities.max(initial=-1))
        return replace(self, roster=roster, archive=archive, next_id=max(int(next_id), int(used) + 1))

    def name(self, nodes: pl.Series, labels: np.ndarray) -> Naming:
        """Ids for dense `labels`. New communities are numbered from the largest down."""
        count = int(labels.max(initial=-1)) + 1
        same = np.array_equal(self.labels, labels)
        earlier = (
            np.arange(count)
            if same
            else forebears(*overlaps(self.labels, labels), len(self.roster.ids), count)
        )
        ids, revived = np.append(self.roster.ids, -1)[earlier], np.zeros(count, bool)
        # An unannounced forebear is a few early arrivals, which must not cost a group its old id.
        unknown = ~np.append(self.roster.announced, False)[earlier]
        if len(self.archive.nodes) and unknown.any():
            asked = np.where(np.append(unknown, False)[labels], labels, -1)
            former = self.archive.recognise(nodes, asked, labels >= 0, count)
            revived = former >= 0
            ids, earlier = np.where(revived, former, ids), np.where(revived, -1, earlier)
        if len(new := np.flatnonzero(ids < 0)):
            sizes = np.bincount(labels + 1)[1:]
            ids[new[np.argsort(-sizes[new], kind="stable")]] = self.next_id + np.arange(len(new))
        return Naming(earlier, ids, revived)

    def advance(
        self,
        nodes: pl.Series,
        labels: np.ndarray,
        naming: Naming,
        confidence: np.ndarray,
        density: np.ndarray,
        shares: np.ndarray,
        filling: bool = True,
    ) -> tuple[Lineage, list[Event]]:
        """The lineage after a step, and its events. `density` is each community's inner weight a member.

        `filling` is false if the snapshot is larger than usual, so that new members are really new.
        """
        change = _Change(self, labels, naming, confidence, density)
        events = change.arrivals() + change.departures()
        roster = change.roster
        for event in events:
            touched = np.isin(roster.ids, [event.community, *event.others])
            roster.baseline[touched] = roster.peak[touched] = change.sizes[touched]
            roster.usual[touched] = shares[touched]
        events += change.resizes(filling)
        roster.age[:] += 1
        roster.proven[:] |= roster.announced & (density >= DENSE)
        roster.mature[:] |= (change.mean_confidence >= SURE) | (roster.age >= MATURING_STEPS)
        roster.usual[roster.usual == 0] = shares[roster.usual == 0]

        stayed = change.heirs[self.labels] == labels
        tenure = np.minimum(self.tenure * stayed + 1, TENURE) * (labels >= 0)
        if not len(self.roster.ids):  # nobody is a newcomer among the first communities
            tenure *= TENURE
        next_id = max(self.next_id, int(naming.ids.max(initial=-1)) + 1)
        return Lineage(labels, tenure, roster, self._archived(nodes, change), next_id, self.steps + 1), events

    def _archived(self, nodes: pl.Series, change: _Change) -> Archive:
        """The archive less the communities that came back, and with those that ended."""
        archive, naming, roster = self.archive, change.naming, self.roster
        for label in np.flatnonzero(naming.revived):
            since = archive.silent_since[archive.communities == naming.ids[label]][0]
            change.roster.longest_silence[label] = np.nan_to_num(self.steps - since)
        if naming.revived.any():
            archive = archive.without(naming.ids[naming.revived])
        rows = np.flatnonzero(np.append(change.ended & roster.announced, False)[self.labels])
        if not len(rows):
            return archive
        since = np.where(roster.silence > 0, self.steps + 1 - roster.silence, np.nan)
        labels = self.labels[rows]
        return archive.with_members(
            Archive(nodes.gather(rows), roster.ids[labels], since[labels]), len(nodes)
        )


class _Change:
    """The flows between two steps' communities, read as events. It fills in the new roster."""

    def __init__(
        self, before: Lineage, labels: np.ndarray, naming: Naming, confidence: np.ndarray, density: np.ndarray
    ) -> None:
        self.before, self.labels, self.naming = before, labels, naming
        old_count, count = len(before.roster.ids), len(naming.ids)
        self.old_sizes = np.bincount(before.labels + 1, minlength=old_count + 1)[1:]
        self.sizes = np.bincount(labels + 1, minlength=count + 1)[1:]
        self.mean_confidence = np.bincount(labels + 1, confidence, count + 1)[1:] / np.maximum(self.sizes, 1)
        self.flows = old, new, shared = overlaps(before.labels, labels)
        self.stayed = np.bincount(new, shared * (naming.forebears[new] == old), count)
        self.heirs = np.full(old_count + 1, -1)
        self.heirs[naming.forebears] = np.arange(count)
        self.heirs[-1] = -1
        self.ended = self.heirs[:-1] < 0
        self.newsworthy = before.roster.announced & before.roster.mature
        self.roster = replace(before.roster.continued(naming.forebears), ids=naming.ids)
        typical = np.square(self.sizes).sum() / max(self.sizes.sum(), 1)
        evident = (density >= DENSE) | (self.sizes >= SIZEABLE * typical) | (self.roster.age >= PROBATION)
        evident |= not old_count  # a later birth of what was there from the start would be false
        solid = (density >= 1) & (self.sizes >= min(MIN_MEMBERS, MIN_SHARE * len(labels)))
        self.notable = (solid & evident) | ((self.sizes >= MIN_TREE) & (self.sizes >= SIZEABLE * typical))

    def arrivals(self) -> list[Event]:
        """Births, revivals and splits."""
        arrived = np.flatnonzero((self.notable | self.naming.revived) & ~self.roster.announced)
        if not len(arrived):
            return []
        self.roster.announced[arrived] = True
        # Only the first communities are guesses. One that comes with an event must end with one.
        self.roster.mature[arrived] |= bool(len(self.old_sizes))
        old, new, shared = overlaps(
            np.where(self.before.tenure >= TENURE, self.before.labels, -1), self.labels
        )
        parents, brought = main_flows(new, old, shared, len(self.sizes))
        unripe = (self.before.roster.announced & ~self.newsworthy)[old]
        corrected = 2 * np.bincount(new, shared * unripe, len(self.sizes)) > self.sizes
        members = _rows_by_label(self.labels, arrived)
        events, offspring = [], defaultdict(list)
        for label in arrived.tolist():
            parent, id_, size = parents[label], int(self.naming.ids[label]), int(self.sizes[label])
            split = (
                3 * brought[label] > size and self.before.roster.announced[parent] and not self.ended[parent]
            )
            if split and self.newsworthy[parent]:
                offspring[parent].append(label)
            if self.naming.revived[label]:
                events.append(Event("revival", id_, [], 0, size, members[label]))
            elif not split and not corrected[label]:
                events.append(Event("birth", id_, [], 0, size, members[label]))
        for parent, labels in offspring.items():
            moved = np.concatenate([members[label] for label in labels])
            sizes = int(self.old_sizes[parent]), int(self.sizes[self.heirs[parent]])
            others = sorted(self.naming.ids[labels].tolist())
            events.append(Event("split", int(self.before.roster.ids[parent]), others, *sizes, moved))
        return events

    def departures(self) -> list[Event]:
        """Deaths and merges."""
        gone = np.flatnonzero(self.ended & self.before.roster.announced)
        if not len(gone):
            return []
        targets, went = main_flows(*self.flows, len(self.old_sizes))
        members = _rows_by_label(self.before.labels, gone)
        events, absorbed = [], defaultdict(list)
        for label in gone.tolist():
            size = int(self.old_sizes[label])
            if 2 * went[label] <= size or size < (1 - WITHERED) * self.before.roster.peak[label]:
                events.append(Event("death", int(self.before.roster.ids[label]), [], size, 0, members[label]))
            elif self.newsworthy[label]:
                absorbed[targets[label]].append(label)
        for target, labels in absorbed.items():
            moved = np.concatenate([members[label] for label in labels])
            sizes = int(np.append(self.old_sizes, 0)[self.naming.forebears[target]]), int(self.sizes[target])
            others = sorted(self.before.roster.ids[labels].tolist())
            events.append(Event("merge", int(self.naming.ids[target]), others, *sizes, moved))
        return events

    def resizes(self, filling: bool) -> list[Event]:
        """Growth and shrinkage since each community's last event."""
        roster, sizes = self.roster, self.sizes
        old_sizes = np.append(self.old_sizes, 0)[self.naming.forebears]
        roster.churn[:] = RECENT * roster.churn + np.minimum(sizes, old_sizes) - self.stayed
        roster.peak[:] = np.maximum(sizes, roster.peak * RECENT**0.25)
        # While the memory fills, every community gains members who were only away.
        if (
            filling
            and (young := (roster.age < MATURING_STEPS) & (roster.baseline < sizes) & (old_sizes > 0)).any()
        ):
            continuing = old_sizes > 0
            common = np.sort(sizes[continuing] / old_sizes[continuing])[(continuing.sum() - 1) // 2]
            roster.baseline[young] = np.minimum(roster.baseline * max(common, 1), sizes)[young]
        noise = np.sqrt(roster.churn + sizes * (1 - self.mean_confidence))
        least = np.maximum(np.maximum(RESIZE * roster.baseline, MIN_RESIZE), RESIZE_DEVIATIONS * noise)
        watched = roster.announced & roster.mature & (roster.baseline > 0)
        watched &= (
            (roster.age >= MATURING_STEPS) | (self.mean_confidence >= COMPLETE) | (sizes < roster.baseline)
        )
        resized = np.flatnonzero(watched & (np.abs(sizes - roster.baseline) >= least))
        events = []
        if len(resized):
            moved = self.heirs[self.before.labels] != self.labels
            joined = _rows_by_label(np.where(moved, self.labels, -1), resized)
            left = _rows_by_label(np.where(moved, self.heirs[self.before.labels], -1), resized)
            for label in resized.tolist():
                before, after = round(roster.baseline[label]), int(sizes[label])
                kind, members = ("grow", joined) if after > before else ("shrink", left)
                events.append(Event(kind, int(roster.ids[label]), [], before, after, members[label]))
        watched[resized] = False
        roster.baseline[~watched] = sizes[~watched]
        return events


def _rows_by_label(labels: np.ndarray, wanted: np.ndarray) -> dict[int, np.ndarray]:
    """The rows of each of the ascending `wanted` labels."""
    rows = np.flatnonzero(np.isin(labels, wanted))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    return dict(zip(wanted.tolist(), np.split(rows, np.searchsorted(labels[rows], wanted[1:])), strict=True))
