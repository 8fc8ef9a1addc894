"""Dynamic degree-corrected block models with known labels and planted events.

>>> planted = generate(nodes=600, communities=4, steps=6, events=[Split(step=3, community=0)])
>>> len(planted.snapshots), planted.events["kind"].to_list()
(6, ['split'])

Each edge takes one end in proportion to the nodes' activity. It takes the other in the same way, from
the first end's community or, with probability `mixing`, from everyone.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracker.errors import InputError

Integers = NDArray[np.int64]

# Activity is a whole number of tickets in an urn, so that a draw is one look-up. This is the mean.
MEAN_TICKETS = 8
# An edge is one integer, with its smaller end in the high bits.
END_BITS = 32
EVENT_SCHEMA: dict[str, Any] = {
    "step": pl.Int64,
    "kind": pl.String,
    "community": pl.Int64,
    "others": pl.List(pl.Int64),
}


@dataclass(frozen=True)
class Split:
    """A `share` of the community's members leave it for a new one, which takes the next unused label."""

    step: int
    community: int
    share: float = 0.4


@dataclass(frozen=True)
class Merge:
    """The members of `absorbed` join `community`."""

    step: int
    community: int
    absorbed: int


@dataclass(frozen=True)
class Birth:
    """New nodes arrive as a community with the next unused label. `size` defaults to the first mean size."""

    step: int
    size: int | None = None


@dataclass(frozen=True)
class Death:
    """The community's members fall silent or, with `scatter`, join the other communities."""

    step: int
    community: int
    scatter: bool = False


@dataclass(frozen=True)
class Revival:
    """The last members of a dead community form it again."""

    step: int
    community: int


Event = Split | Merge | Birth | Death | Revival


@dataclass(frozen=True)
class PlantedStep:
    """One snapshot and its truth. `labels` has every node that is present, with an edge or not."""

    edges: pl.DataFrame
    labels: pl.DataFrame
    events: pl.DataFrame


@dataclass(frozen=True)
class Model:
    """A stream's settings. `draw` yields its steps one at a time, so it need not fit in memory."""

    nodes: int = 1000
    communities: int = 5
    steps: int = 10
    degree: float = 12.0
    """The mean degree drawn. A pair drawn twice counts once, so small communities get a little less."""
    mixing: float = 0.2
    """The share of edges that ignore communities. At 1 the graph is pure noise."""
    switching: float = 0.0
    """The share of nodes whose community is drawn again at each step."""
    edge_survival: float = 0.0
    """The chance that an edge lasts into the next step, if neither end moved."""
    turnover: float = 0.0
    """The share of nodes that leave for good at each step. New nodes take their places."""
    absence: float = 0.0
    """The chance that a node misses a step."""
    imbalance: float = 1.0
    """The size of the first and largest community over that of the last and smallest."""
    degree_spread: float = 0.5
    """The standard deviation of the logarithm of activity. At 0 all nodes are alike."""
    events: Sequence[Event] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("mixing", "switching", "edge_survival", "turnover", "absence"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} is {getattr(self, name)}. Give a share from 0 to 1.")
        for name, least in (("steps", 1), ("imbalance", 1), ("degree", 0), ("degree_spread", 0)):
            if not getattr(self, name) >= least:
                raise InputError(f"{name} is {getattr(self, name)}. Give at least {least}.")
        if not 1 <= self.communities <= self.nodes:
            raise InputError(f"communities is {self.communities}. Give from 1 to nodes ({self.nodes}).")
        for event in self.events:
            if not 0 < event.step < self.steps:
                raise InputError(f"{event} is outside the stream. Give a step from 1 to {self.steps - 1}.")

    def draw(self) -> Iterator[PlantedStep]:
        rng = np.random.default_rng(self.seed)
        population = _Population(self, rng)
        pairs = np.empty(0, np.int64)
        before = np.empty(0, np.int64)
        for step in range(self.steps):
            if step:
                population.drift()
            happened = [population.undergo(event) for event in self.events if event.step == step]
            labels = np.where(rng.random(population.labels.size) < self.absence, -1, population.labels)
            fresh = _draw_pairs(labels, population.tickets, self, rng)
            if step and self.edge_survival:
                fresh = _blend(pairs, fresh, _settled(before, labels), self.edge_survival, rng)
            pairs, before = _distinct(fresh), labels
            source, target = _ends(rng.permutation(pairs))
            present = np.flatnonzero(labels >= 0)
            yield PlantedStep(
                edges=pl.DataFrame({"source": source, "target": target}),
                labels=pl.DataFrame({"node": present, "community": labels[present]}).select(
                    pl.lit(step, pl.Int64).alias("step"), "node", "community"
                ),
                events=pl.DataFrame(happened, schema=EVENT_SCHEMA, orient="row"),
            )


@dataclass(frozen=True)
class Planted:
    """A whole stream: edge frames for `tracker.track`, with truth shaped like a Timeline's tables."""

    model: Model
    snapshots: list[pl.DataFrame]
    labels: pl.DataFrame
    """step, node, community"""
    events: pl.DataFrame
    """step, kind, community, others"""

    def timestamped(
        self, start: datetime = datetime(2025, 1, 6), every: timedelta = timedelta(days=1)
    ) -> pl.DataFrame:
        """All edges as rows of time, source and target, in time order. Step s begins at start + s * every."""
        rng = np.random.default_rng(self.model.seed)
        unit = timedelta(seconds=1) if every >= timedelta(seconds=1) else timedelta(microseconds=1)
        windows = []
        for step, edges in enumerate(self.snapshots):
            ticks = pl.Series(np.sort(rng.integers(every // unit, size=edges.height)))
            time = pl.lit(start + step * every) + pl.lit(ticks) * pl.lit(unit)
            windows.append(edges.select(time.alias("time"), "source", "target"))
        return pl.concat(windows)


def generate(**settings: Any) -> Planted:
    """Draw a whole stream. The settings are the fields of `Model`."""
    model = Model(**settings)
    steps = list(model.draw())
    return Planted(
        model,
        snapshots=[step.edges for step in steps],
        labels=pl.concat(step.labels for step in steps),
        events=pl.concat(step.events for step in steps),
    )


def lifecycle(**settings: Any) -> Planted:
    """A stream with a split (step 4), a merge (8), a birth (12), a death (16) and a revival (22)."""
    events = [Split(4, 0), Merge(8, 1, absorbed=2), Birth(12), Death(16, 3), Revival(22, 3)]
    return generate(**{"nodes": 1200, "communities": 6, "steps": 26, "events": events, **settings})


class _Population:
    """Every node so far, with its activity and its label, which is -1 while it is away."""

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.model, self.rng = model, rng
        self.labels: Integers = np.empty(0, np.int64)
        self.tickets: Integers = np.empty(0, np.int64)
        self.next_label = model.communities
        self.dead: dict[int, Integers] = {}
        shares = np.cumsum(np.geomspace(model.imbalance, 1, model.communities))
        spare = np.rint(shares / shares[-1] * (model.nodes - model.communities)).astype(np.int64)
        sizes = 1 + np.diff(spare, prepend=0)
        self.admit(rng.permutation(np.repeat(np.arange(model.communities), sizes)))

    def admit(self, labels: Integers) -> None:
        spread = self.model.degree_spread
        activity = self.rng.lognormal(-(spread**2) / 2, spread, labels.size)
        tickets = np.maximum(1, np.rint(MEAN_TICKETS * activity)).astype(np.int64)
        self.labels = np.concatenate([self.labels, labels])
        self.tickets = np.concatenate([self.tickets, tickets])

    def sample(self, share: float) -> Integers:
        return np.flatnonzero((self.labels >= 0) & (self.rng.random(self.labels.size) < share))

    def drift(self) -> None:
        # Switchers trade labels and leavers are replaced, so sizes change only through events.
        switchers = self.sample(self.model.switching)
        self.labels[switchers] = self.rng.permutation(self.labels[switchers])
        leavers = self.sample(self.model.turnover)
        self.admit(self.labels[leavers])
        self.labels[leavers] = -1

    def members(self, community: int, event: Event) -> Integers:
        members = np.flatnonzero(self.labels == community)
        if community < 0 or not members.size:
            raise InputError(f"{event} needs community {community}, which is not alive then. Name another.")
        return members

    def new_label(self) -> int:
        self.next_label += 1
        return self.next_label - 1

    def undergo(self, event: Event) -> tuple[int, str, int, list[int]]:
        """Apply an event, and return its row of the events table."""
        community = self.new_label() if isinstance(event, Birth) else event.community
        others = []
        match event:
            case Split():
                members = self.rng.permutation(self.members(community, event))
                leaving = round(event.share * members.size)
                if not 0 < leaving < members.size:
                    raise InputError(f"{event} leaves one side empty. Give a share nearer to a half.")
                others = [self.new_label()]
                self.labels[members[:leaving]] = others[0]
            case Merge():
                if event.absorbed == community:
                    raise InputError(f"{event} merges a community with itself. Name another.")
                self.members(community, event)
                others = [event.absorbed]
                self.labels[self.members(event.absorbed, event)] = community
            case Birth():
                size = self.model.nodes // self.model.communities if event.size is None else event.size
                if size < 1:
                    raise InputError(f"{event} has no members. Give a size of at least 1.")
                self.admit(np.full(size, community))
            case Death():
                members = self.dead[community] = self.members(community, event)
                self.labels[members] = -1
                living = self.labels[self.labels >= 0]
                if event.scatter and living.size:
                    self.labels[members] = self.rng.choice(living, members.size)
            case Revival():
                if community not in self.dead:
                    raise InputError(f"{event} needs a dead community. Plant a Death before it.")
                self.labels[self.dead.pop(community)] = community
        return event.step, type(event).__name__.lower(), community, others


def _draw_pairs(labels: Integers, tickets: Integers, model: Model, rng: np.random.Generator) -> Integers:
    present = np.flatnonzero(labels >= 0)
    present = present[np.argsort(labels[present], kind="stable")]
    urn = np.repeat(present, tickets[present])
    volumes = np.bincount(labels[present], tickets[present]).astype(np.int64)
    count = round(present.size * model.degree / 2)
    source = urn[rng.integers(max(urn.size, 1), size=count)]
    home = labels[source]
    anywhere = rng.random(count) < model.mixing
    first = np.where(anywhere, 0, (np.cumsum(volumes) - volumes)[home])
    span = np.where(anywhere, urn.size, volumes[home])
    target = urn[first + (rng.random(count) * span).astype(np.int64)]
    return (np.minimum(source, target) << END_BITS | np.maximum(source, target))[source != target]


def _ends(pairs: Integers) -> tuple[Integers, Integers]:
    return pairs >> END_BITS, pairs & (1 << END_BITS) - 1


def _distinct(pairs: Integers) -> Integers:
    # Several times faster than np.unique, which hashes.
    pairs = np.sort(pairs)
    return pairs[np.diff(pairs, prepend=-1) > 0]


def _settled(before: Integers, after: Integers) -> NDArray[np.bool_]:
    """Which nodes are present in both steps, in the same community."""
    return (after >= 0) & (after == np.pad(before, (0, after.size - before.size), constant_values=-1))


def _blend(
    old: Integers, fresh: Integers, settled: NDArray[np.bool_], survival: float, rng: np.random.Generator
) -> Integers:
    """Let old edges stand in for fresh ones between settled nodes, which keeps every expected degree."""

    def lasting(pairs: Integers) -> NDArray[np.bool_]:
        source, target = _ends(pairs)
        return settled[source] & settled[target] & (rng.random(pairs.size) < survival)

    return np.concatenate([old[lasting(old)], fresh[~lasting(fresh)]])
