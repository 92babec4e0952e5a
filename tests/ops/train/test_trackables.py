"""What checkpoints make of containers that grow, and of other people's classes and resources."""

import collections
import copy
import json
import pickle

import numpy as np
import pytest

import oprack as tf
from oprack import errors, train
from oprack.pack import box
from oprack.pack.runtime import adopt
from oprack.pack.tracking import Resource, Trackable


def module(**members):
    made = tf.Module()
    for name, member in members.items():
        setattr(made, name, member)
    return made


def test_lists_and_dicts_are_restored_as_they_grow(tmp_path):
    def value(number):
        return tf.Variable(float(number))

    saved = module(ws=[value(1), {"a": value(2)}], d={10: [value(3)]}, q=collections.deque([value(4)]))
    ws, d = [], collections.defaultdict(list)
    fresh = module(ws=ws, d=d, q=collections.deque())
    status = train.Checkpoint(m=fresh).read(train.Checkpoint(m=saved).write(tmp_path / "c"))
    assert json.dumps(fresh.ws) == "[]" and type(copy.deepcopy(fresh).ws) is type(pickle.loads(pickle.dumps(fresh.ws)))
    ws.append(value(0))  # Through another reference to the list.
    assert fresh.ws[0] == 1
    fresh.ws += [{}]
    fresh.ws[1].update(a=value(0))
    fresh.d[10].append(value(0))
    with pytest.raises(AssertionError, match="m/q/0"):
        status.assert_consumed()
    fresh.q.append(value(0))
    status.assert_consumed()
    assert [float(v) for v in fresh.variables] == [3, 4, 1, 2]
    assert fresh.ws is ws and fresh.d is d and type(ws[1]) is dict


def test_a_placeholder_may_be_replaced(tmp_path):
    fresh = module(ws=[])
    status = train.Checkpoint(m=fresh).read(train.Checkpoint(m=module(ws=[tf.Variable(5)])).write(tmp_path / "c"))
    fresh.ws = [tf.Variable(0)]
    assert fresh.ws[0] == 5 and status.assert_consumed()


class Position(Trackable):
    def __init__(self, at):
        self.at = at

    def _serialize_to_tensors(self):
        return {"at": self.at, "at/twice": 2 * self.at}

    def _restore_from_tensors(self, restored_tensors):
        self.at = int(restored_tensors["at/twice"]) // 2


class Counts(Resource):
    def __init__(self, *counts):
        self.counts = counts

    def save(self, handle):
        return {"counts": np.array(self.counts)}

    def restore(self, handle, state):
        if state["counts"].shape != [len(self.counts)]:
            raise errors.InvalidArgumentError("another length")
        self.counts = tuple(state["counts"].numpy())


def handle(resource):
    return adopt(box(resource), tf.resource)


def test_objects_and_resources_say_how_they_are_saved(tmp_path):
    prefix = train.Checkpoint(a=Position(3), b=handle(Counts(1, 2)), c=tf.Variable(1)).write(tmp_path / "c")
    position, counts, short, v = Position(0), Counts(0, 0), Counts(0), tf.Variable(0)
    with pytest.raises(errors.InvalidArgumentError, match="b: another length"):
        train.Checkpoint(a=position, b=handle(short), c=v).read(prefix)
    assert position.at == 0 and v == 0
    train.Checkpoint(a=position, b=handle(counts), c=v).read(prefix).assert_consumed()
    assert (position.at, counts.counts, v) == (3, (1, 2), 1)


def test_state_that_cannot_be_saved_is_refused(tmp_path):
    with pytest.raises(errors.UnimplementedError, match="m/index cannot be saved.*Resource"):
        train.Checkpoint(m=module(index=handle(object()))).write(tmp_path / "c")
    with pytest.raises(NotImplementedError, match="only once"):
        tf.function(lambda: train.Checkpoint(a=Position(1)).write(tmp_path / "c"))()
    assert not list(tmp_path.iterdir())


def test_a_wrapper_stands_for_its_variable(tmp_path):
    class Weight(Trackable):
        _should_act_as_resource_variable = True

        def __init__(self, value):
            self.value = tf.Variable(value)

        def _serialize_to_tensors(self):
            return self.value._serialize_to_tensors()

    prefix, plain = train.Checkpoint(w=Weight(4.0)).write(tmp_path / "c"), tf.Variable(0.0)
    train.Checkpoint(w=plain).read(prefix).assert_consumed()
    assert plain == 4
