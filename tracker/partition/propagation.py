"""Belief propagation kernels for the planted-partition model.

With probability `cohesion` an edge stays in its node's community, and otherwise it goes to anyone,
in proportion to activity. So a neighbour with belief b multiplies the odds of community c by
1 - cohesion + cohesion * b(c) / share(c).

A belief is one row of eight floats, one half of a cache line: KEPT communities, best first and -1
for none, and then their excess probabilities. The rest is spread over all communities by share.
"""

from __future__ import annotations

import numpy as np

from tracker.compiled import kernel
from tracker.lanes import prefetch

KEPT = 4
ROW = 2 * KEPT
# No belief is certain: this much stays spread out, which also keeps float32 from rounding it to 0.
DOUBT = np.float32(1e-5)
# A smaller excess, next to the best one, is dropped.
NEGLIGIBLE = np.float32(1e-3)
# A neighbour this sure would be as sure without the echo, so what it says is looked up in a table.
CERTAIN = np.float32(0.9995)
LOOKAHEAD = 12
ZERO, ONE = np.float32(0), np.float32(1)


@kernel
def _log2(value: np.float32) -> np.float32:
    """Within 2e-4, at a fifth of the library's cost."""
    bits = np.float32(value).view(np.int32)
    x = np.int32((bits & 0x7FFFFF) | 0x3F800000).view(np.float32) - ONE
    curve = np.float32(1.4380676) + x * (
        np.float32(-0.6746666) + x * (np.float32(0.3179700) + x * np.float32(-0.0813710))
    )
    return np.float32((bits >> 23) - 127) + x * curve


@kernel
def _exp2(power: np.float32) -> np.float32:
    """Within 2e-4 of its value, for powers between -100 and 100."""
    shifted = min(max(power, np.float32(-100)), np.float32(100)) + np.float32(127)
    whole = np.int32(shifted)
    x = shifted - np.float32(whole)
    curve = ONE + x * (np.float32(0.6954300) + x * (np.float32(0.2269401) + x * np.float32(0.0776299)))
    return np.int32(whole << 23).view(np.float32) * curve


@kernel
def _rest(beliefs: np.ndarray, node: int) -> np.float32:
    row = np.uint64(node)
    return max(ONE - beliefs[row, 4] - beliefs[row, 5] - beliefs[row, 6] - beliefs[row, 7], DOUBT)


@kernel
def _power(base: np.float32, power: np.float32) -> np.float32:
    return base if power == ONE else _exp2(power * _log2(base))


@kernel
def sweep(
    first: int,
    last: int,
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    balance: np.ndarray,
    cohesion: np.float32,
    prior: np.ndarray,
    prior_power: np.float32,
    beliefs: np.ndarray,
    told: np.ndarray,
    echoes: int,
    chosen: np.ndarray,
    out: np.ndarray,
    odds: np.ndarray,
) -> None:
    """Give each chosen node its prior times what its neighbours' beliefs say.

    A neighbour must not tell a node what it learnt from that node. Instead of a message on every
    edge, the echo is worked out again: with one echo, `told` (what the neighbours heard) is divided
    out of them; with two, the neighbour is first divided out of `told`. If `odds` has room, each
    edge's likelihood ratio of being inside a community goes there.
    """
    scores = np.zeros(len(shares), np.float32)
    own = np.zeros(len(shares), np.float32)
    touched = np.empty(len(shares) + 1, np.uint32)
    marks = np.full(len(shares), -1, np.int32)
    inverse = np.empty(len(shares), np.float32)
    sure_scores = np.empty(len(shares), np.float32)
    loose, end, certain = ONE - cohesion, len(neighbours) - 1, np.float32(2) if len(odds) else CERTAIN
    for slot in range(len(shares)):
        inverse[slot] = ONE / shares[slot]
        sure_scores[slot] = _log2(ONE + cohesion / loose * inverse[slot] * balance[slot])
    theirs, ours = np.empty(KEPT, np.float32), np.empty(KEPT, np.float32)
    for node in range(first, last):
        if not chosen[node]:
            continue
        count = _add_belief(prior, node, prior_power, shares, scores, touched, marks, np.int64(0))
        own_rest = _rest(told, node)
        for place in range(KEPT):
            if told[node, place] >= 0:
                own[np.uint32(told[node, place])] += told[node, KEPT + place]
        for entry in range(offsets[node], offsets[node + 1]):
            prefetch(beliefs, neighbours[np.uint64(min(entry + LOOKAHEAD, end))] * ROW)
            other, weight = neighbours[np.uint64(entry)], weights[np.uint64(entry)]
            if beliefs[other, KEPT] > certain:
                community = np.uint32(beliefs[other, 0])
                touched[count] = community
                count += marks[community] != node
                marks[community] = node
                scores[community] += weight * sure_scores[community]
                continue
            rest = _rest(beliefs, other)
            # Both sides are held as belief over share, with their totals kept apart.
            used, our_total, their_total = 0, ONE, ONE
            while used < KEPT and beliefs[other, used] >= 0:
                community = np.uint32(beliefs[other, used])
                theirs[used] = rest + beliefs[other, KEPT + used] * inverse[community]
                ours[used] = ratio = own_rest + own[community] * inverse[community]
                if echoes > 1:
                    ours[used] *= _power(
                        (loose + cohesion * rest) / (loose + cohesion * theirs[used]), weight
                    )
                    our_total -= shares[community] * (ratio - ours[used])
                used += 1
            our_total = max(our_total, DOUBT)
            for place in range(used if echoes else 0):
                ratio, floor = theirs[place], loose * our_total
                theirs[place] *= _power(
                    (floor + cohesion * own_rest) / (floor + cohesion * ours[place]), weight
                )
                their_total -= shares[np.uint32(beliefs[other, place])] * (ratio - theirs[place])
            their_total = max(their_total, DOUBT)
            gain, agreement = cohesion / (loose * their_total + cohesion * rest), rest * our_total
            for place in range(used):
                community = np.uint32(beliefs[other, place])
                touched[count] = community
                count += marks[community] != node
                marks[community] = node
                lift = gain * (theirs[place] - rest)
                scores[community] += weight * _log2(ONE + lift * (balance[community] if lift > 0 else ONE))
                agreement += shares[community] * ours[place] * (theirs[place] - rest)
            if len(odds):
                odds[entry] = agreement / (our_total * their_total)
        for place in range(KEPT):
            if told[node, place] >= 0:
                own[np.uint32(told[node, place])] = 0
        _settle(scores, touched, count, shares, out, node)


@kernel
def multiply(left: np.ndarray, right: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """Join two beliefs that rest on different evidence."""
    scores = np.zeros(len(shares), np.float32)
    touched = np.empty(len(shares) + 1, np.uint32)
    marks = np.full(len(shares), -1, np.int32)
    for node in range(len(out)):
        count = np.int64(0)
        for beliefs in (left, right):
            count = _add_belief(beliefs, node, ONE, shares, scores, touched, marks, count)
        _settle(scores, touched, count, shares, out, node)


@kernel
def _add_belief(
    beliefs: np.ndarray,
    node: int,
    power: np.float32,
    shares: np.ndarray,
    scores: np.ndarray,
    touched: np.ndarray,
    marks: np.ndarray,
    count: int,
) -> int:
    """Add a belief's log odds to `scores`. Returns how many communities the node has now touched."""
    rest = _rest(beliefs, node)
    for place in range(KEPT):
        if beliefs[node, place] >= 0:
            community = np.uint32(beliefs[node, place])
            touched[count] = community
            count += marks[community] != node
            marks[community] = node
            scores[community] += power * _log2(ONE + beliefs[node, KEPT + place] / (shares[community] * rest))
    return count


@kernel
def _settle(
    scores: np.ndarray, touched: np.ndarray, count: int, shares: np.ndarray, out: np.ndarray, node: int
) -> None:
    """Write the belief that the touched communities' log odds stand for, and clear them."""
    top = bottom = ZERO if count < len(shares) else scores[0]
    for item in range(count):
        top, bottom = max(top, scores[touched[item]]), min(bottom, scores[touched[item]])
    level = _exp2((ZERO if count < len(shares) else bottom) - top)
    total = level
    for place in range(KEPT):
        out[node, place], out[node, KEPT + place] = -1, 0
    for item in range(count):
        community = touched[item]
        excess = shares[community] * (_exp2(scores[community] - top) - level)
        scores[community] = 0
        total += max(excess, ZERO)
        place = KEPT
        while place > 0 and excess > out[node, KEPT + place - 1]:
            if place < KEPT:
                out[node, place], out[node, KEPT + place] = out[node, place - 1], out[node, KEPT + place - 1]
            place -= 1
        if place < KEPT:
            out[node, place], out[node, KEPT + place] = community, excess
    least = NEGLIGIBLE * out[node, KEPT]
    for place in range(KEPT):
        if out[node, KEPT + place] <= least:
            out[node, place], out[node, KEPT + place] = -1, 0
        out[node, KEPT + place] /= total


@kernel
def tally(beliefs: np.ndarray, activity: np.ndarray, totals: np.ndarray) -> None:
    """Add up each community's excess, weighted by activity."""
    for node in range(len(beliefs)):
        for place in range(KEPT):
            if beliefs[node, place] >= 0:
                totals[np.uint32(beliefs[node, place])] += activity[node] * beliefs[node, KEPT + place]


@kernel
def best(beliefs: np.ndarray, shares: np.ndarray, labels: np.ndarray, confidence: np.ndarray) -> None:
    """Each node's likeliest listed community and its probability. With none listed, its label stands."""
    for node in range(len(labels)):
        rest = _rest(beliefs, node)
        confidence[node] = shares[labels[node]] if beliefs[node, 0] < 0 <= labels[node] else 0
        for place in range(KEPT):
            if beliefs[node, place] >= 0:
                community = np.uint32(beliefs[node, place])
                chance = min(beliefs[node, KEPT + place] + rest * shares[community], ONE)
                if chance > confidence[node]:
                    labels[node], confidence[node] = community, chance


@kernel
def surprise(
    rows: np.ndarray, prior: np.ndarray, beliefs: np.ndarray, shares: np.ndarray, out: np.ndarray
) -> None:
    """The evidence's likelihood for a label drawn afresh, over its likelihood under the prior."""
    for item in range(len(rows)):
        node = rows[item]
        prior_rest, rest = _rest(prior, node), _rest(beliefs, node)
        total = 1.0  # the mean by share of belief / prior, in units of 1 / prior_rest
        for place in range(KEPT):
            if prior[node, place] >= 0:
                share = shares[np.uint32(prior[node, place])]
                belief = rest * share
                for other in range(KEPT):
                    if beliefs[node, other] == prior[node, place]:
                        belief += beliefs[node, KEPT + other]
                total -= belief * prior[node, KEPT + place] / (prior[node, KEPT + place] + prior_rest * share)
        out[item] = max(total, 1e-9) / prior_rest
