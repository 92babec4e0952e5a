"""A library built against version 2 of the header: resources, packed strings and definitions."""

import gc
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from installs import compile_c

import oprack
from oprack import errors, raw_ops
from oprack._native import strings
from oprack.pack import extend

FROZEN = Path(__file__).with_name("frozen_abi_2")


@pytest.fixture(scope="module", autouse=True)
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("abi") / "frozen.so"
    oprack.load_op_library(compile_c((FROZEN / "kernels.c").read_text(), path, include=FROZEN))
    return path


def add(total, count):
    return int(raw_ops.FrozenAdd(total=total, count=count).sum)


def living():
    gc.collect()
    return int(raw_ops._FrozenLiving())


def test_a_resource_lives_until_its_last_handle_is_gone():
    before = living()
    total = raw_ops._FrozenTotal(start=5)
    same = raw_ops.FrozenAdd(total=total, count=2).same
    del total
    assert (add(same, 3), living()) == (10, before + 1)
    del same
    assert living() == before


def test_a_resource_that_a_failing_call_made_is_destroyed():
    before = living()
    with pytest.raises(errors.OutOfRangeError, match="too late"):
        raw_ops._FrozenTotal(start=-1)
    assert living() == before


@pytest.mark.parametrize(
    "destroy", [lambda total: raw_ops._FrozenDrop(total=total), lambda total: raw_ops.DestroyResourceOp(resource=total)]
)
def test_a_destroyed_resource_refuses_calls(destroy):
    total = raw_ops._FrozenTotal()
    before = living()
    destroy(total)
    assert living() == before - 1
    with pytest.raises(errors.NotFoundError, match=r"frozen\.Total of input 0 has been destroyed"):
        add(total, 1)


def test_a_handle_of_another_type_is_refused():
    with pytest.raises(errors.InvalidArgumentError, match=r"must be a frozen\.Total, not a frozen\.Fleeting"):
        add(raw_ops._FrozenFleeting(), 1)
    with pytest.raises(errors.InvalidArgumentError, match="not a Python resource"):
        add(oprack.Variable(1).handle, 1)


def test_calls_on_one_resource_take_turns():
    total = raw_ops._FrozenTotal()
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda _: add(total, 500_000), range(16)))
    assert sorted(sums) == [500_000 * n for n in range(1, 17)]


def test_a_function_runs_each_call_on_a_resource():
    total = raw_ops._FrozenTotal()

    @oprack.function
    def twice(count):
        raw_ops.FrozenAdd(total=total, count=count)
        return raw_ops.FrozenAdd(total=total, count=count).sum

    assert [int(twice(oprack.constant(2, "int64"))) for _ in range(2)] == [4, 8]


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (7,), (40, 50)])
def test_any_bytes_pass_through_c(shape):
    draw = random.Random(0)
    items = [draw.randbytes(draw.choice([0, 1, 7, 30, 30, 900, 70_000])) for _ in range(int(np.prod(shape)))]
    once = raw_ops._FrozenReverse(x=np.array(items, object).reshape(shape))
    twice = raw_ops._FrozenReverse(x=once)
    assert np.asarray(once).ravel().tolist() == [item[::-1] for item in items]
    del once
    assert twice.shape == shape and np.asarray(twice).ravel().tolist() == items


def test_strings_become_bytes_only_when_python_looks():
    first = raw_ops._FrozenReverse(x=[b"ab", b"cd"])
    column = raw_ops.Reshape(tensor=first, shape=[2, 1])
    second = raw_ops._FrozenReverse(x=column)
    assert first._data is None and column._data is None and second._data is None
    del first
    assert column.numpy().tolist() == [[b"ba"], [b"dc"]] and second.numpy().tolist() == [[b"ab"], [b"cd"]]


def test_a_kernel_can_list_its_attrs():
    assert raw_ops._FrozenNames().numpy() == b"a;b;"


def test_a_definition_states_the_types_apart_from_the_kernels():
    assert raw_ops._FrozenOnes(x=np.int64([[5, 6]])).numpy().tolist() == [1, 1]
    assert raw_ops._FrozenOnes(x=[]).dtype == oprack.int64
    with pytest.raises(errors.NotFoundError, match="no kernel takes"):
        raw_ops._FrozenOnes(x=np.int32([5]))
    with pytest.raises(errors.InvalidArgumentError, match="x cannot be float32"):
        raw_ops._FrozenOnes(x=np.float32([5]))


def test_loading_a_library_again_keeps_what_python_added(library):
    extend("_FrozenOnes").kernel(lambda x: np.full(x.size, 2), types="T=int32")
    oprack.load_op_library(library)
    assert raw_ops._FrozenOnes(x=np.int32([5])).numpy() == [2]


def test_a_library_can_refuse_to_load(tmp_path):
    source = '#include "oprack.h"\nOPRACK_LIBRARY({.flags = OPRACK_UNUSABLE, .doc = "it was told so"})'
    with pytest.raises(errors.InvalidArgumentError, match="it was told so"):
        oprack.load_op_library(compile_c(source, tmp_path / "unusable.so", include=FROZEN))


def test_a_checkpoint_keeps_a_resource(tmp_path):
    total = raw_ops._FrozenTotal(start=40)
    path = oprack.train.Checkpoint(total=total).save(str(tmp_path / "ckpt"))
    add(total, 5)
    fresh = raw_ops._FrozenTotal()
    before = living()
    for handle in total, fresh:
        oprack.train.Checkpoint(total=handle).restore(path).assert_consumed()
        assert add(handle, 2) == 42
    assert living() == before


def test_a_type_without_hooks_refuses_to_be_saved(tmp_path):
    with pytest.raises(errors.UnimplementedError, match=r"frozen\.Fleeting does not say how it is saved"):
        oprack.train.Checkpoint(total=raw_ops._FrozenFleeting()).save(str(tmp_path / "ckpt"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "state", "message"), [(b"frozen.Total", b"v1", "it has 2 bytes"), (b"Other", b"v1" + bytes(8), "Other")]
)
def test_a_failed_restore_changes_nothing(kind, state, message):
    total = raw_ops._FrozenTotal(start=7)
    with pytest.raises(errors.OpError, match=message):
        np.asarray(total).item().restore(total, {"type": oprack.constant(kind), "bytes": oprack.constant(state)})
    assert add(total, 0) == 7


def test_a_saved_model_keeps_a_resource(tmp_path):
    model = oprack.Module()
    model.total = raw_ops._FrozenTotal(start=30)
    model.add = oprack.function(
        lambda count: raw_ops.FrozenAdd(total=model.total, count=count).sum,
        input_signature=[oprack.TensorSpec([], "int64")],
    )
    add(model.total, 10)
    oprack.saved_model.save(model, str(tmp_path))
    loaded = oprack.saved_model.load(str(tmp_path))
    assert [int(loaded.add(oprack.constant(2, "int64"))) for _ in range(2)] == [42, 44]
    assert add(model.total, 0) == 40


def test_strings_stay_packed_inside_a_function(monkeypatch):
    unpacked, unpack = [], strings.unpack
    monkeypatch.setattr(strings, "unpack", lambda *arguments: unpacked.append(arguments[1]) or unpack(*arguments))

    @oprack.function(input_signature=[oprack.TensorSpec([None], oprack.string)])
    def there_and_back(x):
        return raw_ops._FrozenReverse(x=raw_ops.Reshape(tensor=raw_ops._FrozenReverse(x=x), shape=[-1, 1]))

    for words in [b"ab"], [b"ab", b"cd"], [b"ab", b"cd"]:
        unpacked.clear()
        assert there_and_back(oprack.constant(words)).numpy().tolist() == [[word] for word in words]
        assert unpacked == [(len(words), 1)]
