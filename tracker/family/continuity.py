"""From each step's own labels to communities that run through time, and start and end when they should.

An embedding that pools many steps shows a split before it happens, and a merge's parts long after. Once
the members are known, though, one snapshot is enough to say whether two groups are apart in it.
"""

from __future__ import annotations

import math

import numpy as np
import scipy.sparse as sp

from tracker.family.components import diagonal_block
from tracker.family.history import memory_steps
from tracker.family.layers import Layers
from tracker.graph.csr import Csr
from tracker.graph.memory import FORGOTTEN
from tracker.lanes import LANES
from tracker.lineage.alignment import forebears, main_flows, overlaps
from tracker.lineage.events import MIN_MEMBERS
from tracker.lineage.roster import SILENT
from tracker.partition.likelihood import LABEL_COST, Units, compact
from tracker.partition.revision import revise
from tracker.partition.structure import Structure
from tracker.partition.tuning import WANTED_SIGNAL

# The further division looks at this many steps at once: enough to see small groups, few to blur them.
MIN_EPOCH, MAX_EPOCH = 3, 12
# A graph changes slowly if over this share of its edges were there a step before.
LASTING = 0.5
# A step's vote on a merge is its gain in nats over this, and at most one: no single step decides.
DECISIVE = 5.0
# Joining or parting costs this many votes, so two steps at an end of the history, or three within it.
SWITCH_COST = 1.4
MERGE_ROUNDS = DIVISION_ROUNDS = 3


def matched(layers: Layers, labels: np.ndarray, fixed: int | None = None) -> np.ndarray:
    """The same groups under one numbering for all steps, by each node's last label.

    With a `fixed` count, a group with no forebear takes a number that is free instead of a new one.
    """
    lasting, latest, used = np.full(len(labels), -1, np.int32), np.full(layers.nodes.max() + 1, -1), 0
    for step in range(layers.steps):
        rows = layers.rows(step)
        own, count = compact(labels[rows])
        numbers = forebears(*overlaps(latest[layers.nodes[rows]], own), used, count)
        new = numbers < 0
        free = np.setdiff1d(np.arange(fixed), numbers) if fixed else used + np.arange(count)
        numbers[new] = free[: new.sum()]
        used = max(used, int(numbers.max(initial=-1)) + 1)
        lasting[rows] = latest[layers.nodes[rows]] = np.append(numbers, -1)[own]
    return lasting


def divided_further(
    layers: Layers, labels: np.ndarray, persistence: float, trust: float, seed: int
) -> np.ndarray:
    """The labels, but for each stretch of steps in which the tracker's division finds more communities.

    That covers more groups than the embedding has columns, and stars and chains, which no spectrum shows.
    """
    labels = labels.copy()
    length = round(MAX_EPOCH / trust)
    if labels.min() >= 0:  # else the persistence may be a mere guess
        length = min(length, max(memory_steps(persistence), MIN_EPOCH))
    lasting = layers.repeats.gaps == 1
    if (
        lasting.sum() > LASTING * (len(lasting) - layers.graph.offsets[layers.bounds[1]])
        and labels.min() >= 0
    ):
        # The embedding sees only the edges that come. Here those that go matter as much, so look more often.
        alpha = layers.alphas(Structure.of(layers.graph, labels).communities.cohesion()).mean()
        length = min(length, math.ceil(WANTED_SIGNAL / max(alpha**2, 1e-3) / trust**2))
    # An edge that merely lasts is no news, unless snapshots are too unruly for a repeat to be the same edge.
    graph = layers.graph._replace(
        weights=layers.graph.weights * np.where(lasting, max(1 - trust, FORGOTTEN), 1).astype(np.float32)
    )
    for steps in np.array_split(np.arange(layers.steps), -(-layers.steps // length)):
        rows = slice(layers.bounds[steps[0]], layers.bounds[steps[-1] + 1])
        opening = slice(*graph.offsets[layers.bounds[steps[0] : steps[0] + 2]])
        graph.weights[opening] = layers.graph.weights[opening]
        nodes, places = np.unique(layers.nodes[rows], return_inverse=True)
        usual = compact(main_flows(*overlaps(places, labels[rows]), len(nodes))[0])[0]
        start = Structure.of(_summed(graph, rows, places, len(nodes)), usual)
        found, vectors = start, np.zeros((len(nodes), LANES), np.float32)
        for _ in range(DIVISION_ROUNDS):
            known = found.solid.sum() if found is not start else start.count
            found, vectors = revise(found, found.labels < 0, vectors, seed)
            if found.undivided or (start.count and found.solid.sum() <= known):
                break
            labels[rows] = found.labels[places]
    return matched(layers, labels)


def merged_in_time(layers: Layers, labels: np.ndarray, persistence: float, trust: float) -> np.ndarray:
    """Lasting labels, with each pair of communities made one over the steps whose edges say that it is.

    With nothing to merge, `labels` itself comes back.
    """
    snapshots = layers.snapshots(layers.graph.weights)
    for _ in range(MERGE_ROUNDS):
        count = int(labels.max()) + 1
        if count < 2:
            break
        votes = [
            _merge_votes(graph, labels[layers.rows(step)], count, LABEL_COST * (1 - persistence))
            for step, graph in enumerate(snapshots)
        ]
        pairs = np.unique(np.concatenate([keys[values > 0] for keys, values in votes]))
        present = layers.sizes(labels) > 0
        table = -1.0 * (present[:, pairs // count] & present[:, pairs % count])  # with no edge between them
        for step, (keys, values) in enumerate(votes):
            wanted = np.isin(keys, pairs)
            table[step, np.searchsorted(pairs, keys[wanted])] = values[wanted]
        joined = _best_paths(table, SWITCH_COST / trust) & (table != 0)
        if not joined.any():
            break
        support = (table * joined).sum(axis=0)
        labels = labels.copy()
        for step in np.flatnonzero(joined.any(axis=1)).tolist():
            order = np.flatnonzero(joined[step])[np.argsort(-support[joined[step]], kind="stable")]
            heirs, taken = np.append(np.arange(count), -1), set[int]()
            # One merge a round for each community, or a mixed one would chain two real ones together.
            for one, other in zip(*divmod(pairs[order], count), strict=True):
                if taken.isdisjoint((one, other)):
                    heirs[other] = one
                    taken |= {one, other}
            labels[layers.rows(step)] = heirs[labels[layers.rows(step)]]
        labels = matched(layers, labels)
    return labels


def without_ghosts(layers: Layers, labels: np.ndarray) -> np.ndarray:
    """A few strays that bear a community's label before its birth or after its death join the largest one.

    The beliefs then seat them properly.
    """
    labels, sizes = labels.copy(), layers.sizes(labels)
    real = (sizes >= MIN_MEMBERS) | (sizes >= SILENT * sizes.max(axis=0))
    alive = np.logical_or.accumulate(real) & np.logical_or.accumulate(real[::-1])[::-1]
    for step in np.flatnonzero(
        (~alive & (sizes > 0)).any(axis=1) & (alive & (sizes > 0)).any(axis=1)
    ).tolist():
        own = labels[layers.rows(step)]
        own[~alive[step, own]] = (sizes[step] * alive[step]).argmax()
    return labels


def _summed(graph: Csr, rows: slice, places: np.ndarray, nodes: int) -> Csr:
    """The graph of a stretch of steps. A pair that meets again adds less than a new pair would."""
    gather = sp.csr_array((np.ones(len(places), np.float32), places, np.arange(len(places) + 1)))
    total = gather.T @ diagonal_block(graph, rows.start, rows.stop).to_scipy() @ gather
    return Csr.from_scipy(total)


def _merge_votes(
    graph: Csr, labels: np.ndarray, count: int, label_cost: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each linked pair of communities as `lower * count + higher`, and one snapshot's vote on merging it."""
    if labels.min() < 0:
        return np.empty(0, np.int64), np.empty(0)
    structure = Structure.of(graph, labels)
    groups = structure.communities
    links = sp.triu(groups.graph.to_scipy())
    one, other = links.row.astype(np.int64), links.col
    inside, volumes, sizes = (totals[one] + totals[other] for totals in groups[1:])
    model = structure.model._replace(label_cost=label_cost)
    apart = model.scores(groups)
    gains = (
        model.scores(Units(groups.graph, inside + 2 * links.data, volumes, sizes)) - apart[one] - apart[other]
    )
    return one * count + other, np.tanh(gains / DECISIVE)


def _best_paths(votes: np.ndarray, switch_cost: float) -> np.ndarray:
    """For each column, the steps to switch on to collect the most votes, less the switches (Viterbi)."""
    leads = votes.copy()  # how far the best path that ends on is ahead of the best that ends off
    for step in range(1, len(votes)):
        leads[step] += np.clip(leads[step - 1], -switch_cost, switch_cost)
    on = leads > 0
    for step in range(len(votes) - 2, -1, -1):
        on[step] = np.where(np.abs(leads[step]) > switch_cost, on[step], on[step + 1])
    return on
