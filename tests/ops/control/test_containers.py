"""TensorArrays, stacks and optionals."""

from functools import partial

import numpy as np
import pytest

import oprack
from oprack import errors, float64, raw_ops
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError
ROWS = np.array([[1.0, 2], [3, 4]])
FLOW = {"flow_in": np.float32(0)}
OPTIONS = {"dtypes": False, "gradient": False}  # test_lists.py differentiates whole programs.


def blank(size=2, **attrs):
    return raw_ops.TensorArrayV3(size=size, dtype=float64, **attrs).handle


def filled(**attrs):
    handle = blank(**attrs)
    raw_ops.TensorArrayScatterV3(handle=handle, indices=[0, 1], value=ROWS, **FLOW)
    return handle


def read(handle, index):
    return raw_ops.TensorArrayReadV3(handle=handle, index=index, dtype=float64, **FLOW).numpy().tolist()


test_create = check_op("TensorArrayV3", sample(size=2, dtype=float64).gives(..., 0))
test_size = check_op("TensorArraySizeV3", sample(handle=blank, **FLOW).gives(2), **OPTIONS)
test_close = check_op("TensorArrayCloseV3", sample(handle=blank).gives())
test_write = check_op(
    "TensorArrayWriteV3",
    sample(handle=blank, index=1, value=ROWS, **FLOW).gives(0),
    sample(handle=filled, index=1, value=ROWS, **FLOW).raises(Invalid, "written already"),
    sample(handle=blank, index=2, value=ROWS, **FLOW).raises(Invalid, "outside the size"),
    **OPTIONS,
)
test_scatter = check_op(
    "TensorArrayScatterV3", sample(handle=blank, indices=[1, 0], value=ROWS, **FLOW).gives(0), **OPTIONS
)
test_split = check_op(
    "TensorArraySplitV3", sample(handle=blank, value=ROWS, lengths=[0, 2], **FLOW).gives(0), **OPTIONS
)
test_read = check_op(
    "TensorArrayReadV3",
    sample(handle=filled, index=1, dtype=float64, **FLOW).gives(ROWS[1]),
    sample(handle=partial(blank, element_shape=[1]), index=1, dtype=float64, **FLOW).gives([0]),
    **OPTIONS,
)
test_gather = check_op(
    "TensorArrayGatherV3", sample(handle=filled, indices=[1, 0], dtype=float64, **FLOW).gives(ROWS[::-1]), **OPTIONS
)
test_concat = check_op(
    "TensorArrayConcatV3", sample(handle=filled, dtype=float64, **FLOW).gives([1, 2, 3, 4], [2, 2]), **OPTIONS
)


def test_reading_clears_an_element_and_closing_clears_all():
    once, always = filled(), filled(clear_after_read=False)
    assert read(once, 0) == read(always, 0) == read(always, 0) == [1, 2]
    with pytest.raises(Invalid, match="cleared"):
        read(once, 0)
    raw_ops.TensorArrayCloseV3(handle=always)
    with pytest.raises(errors.NotFoundError, match="closed"):
        read(always, 1)


def test_a_refused_scatter_writes_nothing():
    handle = blank(element_shape=[2])
    with pytest.raises(Invalid, match="index 5"):
        raw_ops.TensorArrayScatterV3(handle=handle, indices=[0, 5], value=ROWS, **FLOW)
    assert read(handle, 0) == [0, 0]


def stack(*items, limit=-1):
    handle = raw_ops.StackV2(max_size=limit, elem_type=float64)
    for item in items:
        raw_ops.StackPushV2(handle=handle, elem=item)
    return handle


test_stack = check_op(
    "StackV2", sample(max_size=1, elem_type=float64), sample(max_size=[1], elem_type=float64).raises(Invalid)
)
test_push = check_op(
    "StackPushV2",
    sample(handle=stack, elem=ROWS).gives(ROWS),
    sample(handle=partial(stack, ROWS, limit=1), elem=ROWS).raises(Invalid, "full"),
    sample(handle=blank, elem=ROWS).raises(Invalid, "is a TensorArray, not a Stack"),
    **OPTIONS,
)
test_pop = check_op(
    "StackPopV2",
    sample(handle=partial(stack, *ROWS), elem_type=float64).gives(ROWS[1]),
    sample(handle=stack, elem_type=float64).raises(Invalid, "empty"),
)
test_stack_close = check_op("StackCloseV2", sample(handle=stack).gives())


def some():
    return raw_ops.OptionalFromValue(components=[ROWS, "text"])


TYPES = {"output_types": [float64, oprack.string], "output_shapes": [[None, 2], []]}
test_none = check_op("OptionalNone", sample())
test_from_value = check_op("OptionalFromValue", sample(components=[ROWS, 1]))
test_has_value = check_op(
    "OptionalHasValue", sample(optional=some).gives(True), sample(optional=raw_ops.OptionalNone).gives(False)
)
test_get_value = check_op(
    "OptionalGetValue",
    sample(optional=some, **TYPES).gives([ROWS, b"text"]),
    sample(optional=raw_ops.OptionalNone, **TYPES).raises(Invalid, "nothing"),
)


def mapping():
    return raw_ops.TensorMapInsert(input_handle=raw_ops.EmptyTensorMap(), key="a", value=ROWS)


def has_keys(count):
    return lambda handle: len(handle.item().entries) == count


test_empty_map = check_op("EmptyTensorMap", sample().gives(has_keys(0)))
test_map_size = check_op(
    "TensorMapSize", sample(input_handle=mapping).gives(1), sample(input_handle=some).raises(Invalid, "not a TensorMap")
)
test_map_has_key = check_op(
    "TensorMapHasKey",
    sample(input_handle=mapping, key="a").gives(True),
    sample(input_handle=mapping, key=1).gives(False),
)
test_map_insert = check_op(
    "TensorMapInsert",
    sample(input_handle=mapping, key="a", value=1).gives(has_keys(1)),
    sample(input_handle=mapping, key="b", value=1).gives(has_keys(2)),
    **OPTIONS,
)
test_map_lookup = check_op(
    "TensorMapLookup",
    sample(input_handle=mapping, key="a", value_dtype=float64).gives(ROWS),
    sample(input_handle=mapping, key="b", value_dtype=float64).raises(Invalid, "no key"),
    sample(input_handle=mapping, key="a", value_dtype=oprack.int32).raises(Invalid, "not int32"),
    **OPTIONS,
)
test_map_erase = check_op(
    "TensorMapErase",
    sample(input_handle=mapping, key="a", value_dtype=float64).gives(has_keys(0)),
    sample(input_handle=mapping, key="b", value_dtype=float64).raises(Invalid, "no key"),
    **OPTIONS,
)
test_map_keys = check_op(
    "TensorMapStackKeys",
    sample(input_handle=mapping, key_dtype=oprack.string).gives([b"a"]),
    sample(input_handle=raw_ops.EmptyTensorMap, key_dtype=oprack.string).raises(Invalid, "no keys"),
)


def test_gradients_through_a_map_reach_the_values_that_are_read():
    values = [oprack.constant(x) for x in (1.0, 2.0, 3.0)]
    with oprack.GradientTape() as tape:
        tape.watch(values)
        handle = raw_ops.EmptyTensorMap()
        for key, value in zip([0, 1, 0], values):
            handle = raw_ops.TensorMapInsert(input_handle=handle, key=key, value=value)
        a, b, c = (raw_ops.TensorMapLookup(input_handle=handle, key=k, value_dtype=oprack.float32) for k in (0, 1, 0))
        product = a * b * c
    assert [float(grad) for grad in tape.gradient(product, values)] == [0, 9, 12]
