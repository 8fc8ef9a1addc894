"""The stream's stage alone, on beliefs of known quality."""

from dataclasses import dataclass
from io import BytesIO

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose, assert_array_equal

from tracker import InputError
from tracker.refine import head
from tracker.refine.carried import Carried
from tracker.refine.device import choose_device
from tracker.refine.stage import refine_step

NODES = 900


@dataclass
class World:
    """Planted groups that go by `slots`. Half the beliefs are sure, and half are near a guess."""

    slots: tuple = (4, 9, 2)

    def __post_init__(self):
        self.groups = np.arange(NODES) % len(self.slots)
        self.truth = np.array(self.slots)[self.groups]

    def features(self, strength=2.0, seed=0, width=6):
        values = np.random.default_rng(seed).normal(size=(NODES, width))
        values += strength * np.eye(len(self.slots), width)[self.groups]
        return pl.DataFrame(values).with_columns(node=np.arange(NODES))

    def arguments(self, step=0):
        rng, count = np.random.default_rng([1, step]), len(self.slots)
        source, target = rng.integers(NODES, size=(2, 3 * NODES))
        inside = rng.random(len(source)) < 0.7
        target = np.where(inside, target // count * count + self.groups[source], target)
        half = sp.csr_array((np.ones(len(source), np.float32), (source, target)), shape=(NODES, NODES))
        clarity = np.where(rng.random(NODES) < 0.5, 4.0, 0.7)[:, None]
        odds = np.exp(clarity * (rng.normal(size=(NODES, count)) + clarity * np.eye(count)[self.groups]))
        order = np.argsort(-odds)[:, :3]
        return {
            "nodes": pl.Series("node", np.arange(NODES)),
            "memory": half + half.T,
            "snapshot": half + half.T,
            "embedding": rng.normal(size=(NODES, count - 1)).astype(np.float32),
            "slots": np.array(self.slots, np.int32)[order],
            "probabilities": np.take_along_axis(odds / odds.sum(1)[:, None], order, 1).astype(np.float32),
            "seed": 0,
            "step": step,
            "device": "cpu",
        }

    def step(self, features=None, state=None, step=0, **changes):
        return refine_step(**self.arguments(step) | changes, features=features, state=state or {})

    def accuracy(self, slots):
        return np.mean(slots[:, 0] == self.truth)


def test_features_correct_unsure_beliefs():
    world = World()
    out = world.step(world.features())
    assert out.kept and out.reason.startswith("kept: the features tell the communities apart")
    assert 1 - world.accuracy(out.slots) < (1 - world.accuracy(world.arguments()["slots"])) / 2
    assert (out.slots.dtype, out.probabilities.dtype) == (np.int32, np.float32)
    assert (np.diff(out.probabilities) <= 0).all()
    assert out.probabilities[:, 0].mean() == pytest.approx(world.accuracy(out.slots), abs=0.03)


@pytest.mark.parametrize(("strength", "reason"), [(None, "no features"), (0.0, "say nothing")])
def test_without_useful_features_the_same_beliefs_come_back(strength, reason):
    world, state = World(), {}
    for step in range(3):
        given = world.arguments(step)
        features = None if strength is None else world.features(strength, step)
        out = refine_step(**given, features=features, state=state)
        state = out.state
        assert not out.kept and reason in out.reason
        assert out.slots is given["slots"] and out.probabilities is given["probabilities"]


def test_features_place_nodes_that_the_graph_cannot():
    world = World()
    given = world.arguments()
    given["slots"][:60], given["probabilities"][:60] = -1, 0
    reach = sp.diags_array((np.arange(NODES) >= 60).astype(np.float32))
    given["memory"] = given["snapshot"] = sp.csr_array(reach @ given["memory"] @ reach)
    out = refine_step(**given, features=world.features(4.0)[30:], state={})
    assert (out.slots[:30] == -1).all()
    assert np.mean(out.slots[30:60, 0] == world.truth[30:60]) > 0.9


def test_the_same_features_again_are_the_same_as_none_and_add_no_confidence():
    world = World()
    first = again = held = world.step(world.features())
    for step in range(1, 4):
        again = world.step(world.features(), again.state, step)
        held = world.step(None, held.state, step)
    assert held.kept
    assert_array_equal(again.probabilities, held.probabilities)
    assert held.probabilities[:, 0].mean() == pytest.approx(first.probabilities[:, 0].mean(), abs=0.02)


def test_features_that_stop_meaning_anything_are_dropped_at_once():
    world = World()
    assert not world.step(world.features(0.0, seed=5), world.step(world.features()).state, 1).kept


def test_features_that_share_the_beliefs_errors_are_vetoed_by_the_forecast():
    world, state, kept = World(), {}, []
    wrong = np.where(np.arange(NODES) % 5, world.groups, (world.groups + 1) % 3)
    features = pl.DataFrame({"node": np.arange(NODES), "team": np.array(list("abc"))[wrong]})
    # The beliefs are right, but hesitate towards the team wherever it is wrong.
    slots = np.array(world.slots, np.int32)[np.column_stack([world.groups, (world.groups + 1) % 3])]
    best = np.where(wrong == world.groups, 0.999, 0.51)
    odds = np.column_stack([best, 1 - best]).astype(np.float32)
    for step in range(3):
        out = world.step(features, state, step, slots=slots, probabilities=odds)
        state = out.state
        kept.append(out.kept)
    assert kept == [True, False, False] and "trail" in out.reason


def test_an_embedding_that_knows_better_earns_its_place_by_forecasts():
    world, state, kept = World(), {}, []
    for step in range(4):
        out = world.step(None, state, step, embedding=np.eye(3, dtype=np.float32)[world.groups])
        state = out.state
        kept.append(out.kept)
    assert not kept[0] and kept[-1]
    assert world.accuracy(out.slots) > world.accuracy(world.arguments(3)["slots"]) + 0.03


def test_the_model_is_carried_through_new_communities_and_new_columns(monkeypatch):
    three, four = World((4, 9, 2)), World((9, 11, 2, 12))
    state = three.step(three.features()).state
    before = Carried.from_arrays(state).model.parameters
    starts, train = [], head.train
    monkeypatch.setattr(head, "train", lambda start, *rest: starts.append(start) or train(start, *rest))
    out = four.step(four.features().with_columns(added=pl.col("node") % 7), state, 1)
    # Columns go by rising slot: 2, 4, 9 and then 2, 9, 11, 12. "added" sorts before the other features.
    assert before.correction.any() and before.pull.any()
    assert_array_equal(starts[0].correction[1:, :2], before.correction[:, [0, 2]])
    assert_array_equal(starts[0].pull[:2, :2], before.pull[:, [0, 2]])
    assert not starts[0].correction[:, 2:].any() and not starts[0].correction[0].any()
    assert set(out.slots[:, 0]) == {9, 11, 2, 12}


def test_features_are_held_through_a_step_with_no_community():
    world = World()
    nothing = {"slots": np.full((NODES, 3), -1, np.int32), "probabilities": np.zeros((NODES, 3), np.float32)}
    out = world.step(world.features(), **nothing)
    assert (out.kept, out.reason) == (False, "not kept: fewer than two communities")
    assert world.step(None, out.state, 1).kept


def test_the_state_is_plain_data_that_is_never_changed():
    world = World()
    state = world.step(world.features(width=80)).state
    for array in state.values():
        array.flags.writeable = False
    buffer = BytesIO()
    np.savez(buffer, **state)
    loaded = dict(np.load(BytesIO(buffer.getvalue()), allow_pickle=False))
    for features in (None, world.features(seed=1, width=80)[:400]):
        assert_array_equal(*(world.step(features, each, 1).probabilities for each in (state, loaded)))
    with pytest.raises(InputError, match="newer driftgraph"):
        world.step(state=loaded | {"format": np.array([99])})


def test_threads_and_the_callers_torch_settings_change_nothing():
    world = World()
    alone = world.step(world.features())
    torch.set_num_threads(2)
    generator = torch.get_rng_state()
    with torch.inference_mode():
        assert_array_equal(world.step(world.features()).probabilities, alone.probabilities)
    assert torch.get_num_threads() == 2 and torch.equal(generator, torch.get_rng_state())


def test_sampled_training_and_chunked_prediction_agree_with_the_whole(monkeypatch):
    world = World()
    whole = world.step(world.features())
    monkeypatch.setattr(head, "MAX_CELLS", 1200)
    assert np.mean(world.step(world.features()).slots[:, 0] == whole.slots[:, 0]) > 0.97


def test_each_device_agrees_with_the_cpu(device):
    world = World()
    ours, reference = (world.step(world.features(), device=name) for name in (device, "cpu"))
    assert_allclose(ours.probabilities, reference.probabilities, atol=0.02)


@pytest.mark.parametrize("present", [True, False])
def test_auto_takes_a_gpu_when_there_is_one(monkeypatch, present):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: present)
    assert choose_device("auto").type == ("cuda" if present else "cpu")
    assert choose_device("cpu").type == "cpu"
    with pytest.raises(InputError, match="Unknown device" if present else "sees none"):
        choose_device("gpu" if present else "cuda")
