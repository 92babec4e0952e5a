from functools import partial

import numpy as np
import pytest

import oprack
from oprack import errors, float64, raw_ops
from oprack.pack.runtime import adopt
from oprack_kit.testing import check_op, sample, uniform

Invalid = errors.InvalidArgumentError
ROWS = np.array([[1.0, 2], [3, 4], [5, 6]])
F64 = {"element_dtype": float64}


def from_rows(rows=ROWS, shape=-1):
    return raw_ops.TensorListFromTensor(tensor=rows, element_shape=shape)


def reserved(count=2, shape=(2,)):
    return raw_ops.TensorListReserve(element_shape=shape, num_elements=count, **F64)


def stacked(handle, shape=-1):
    return raw_ops.TensorListStack(input_handle=handle, element_shape=shape, **F64)


def holds(*lists):
    """Accept a variant array of lists with these elements."""

    def accepts(array):
        handles = adopt(array.ravel(), oprack.variant)
        return [stacked(handle).numpy().tolist() for handle in handles] == [np.asarray(rows).tolist() for rows in lists]

    return accepts


def two_lists():
    return raw_ops.Pack(values=[from_rows(ROWS[:1]), from_rows(ROWS[1:])])


test_empty = check_op("EmptyTensorList", sample(element_shape=[2], max_num_elements=-1, **F64).gives(holds([])))
test_reserve = check_op(
    "TensorListReserve",
    sample(element_shape=[2], num_elements=1, **F64).gives(holds([[0, 0]])),
    sample(element_shape=[-2], num_elements=1, **F64).raises(Invalid, "element_shape"),
)
test_length = check_op("TensorListLength", sample(input_handle=from_rows).gives(3))
test_element_shape = check_op(
    "TensorListElementShape",
    sample(input_handle=partial(reserved, 1, [-1, 3]), shape_type=oprack.int64).gives([-1, 3]),
    sample(input_handle=from_rows, shape_type=oprack.int32).gives(-1),
)
test_resize = check_op(
    "TensorListResize",
    sample(input_handle=from_rows, size=1).gives(holds(ROWS[:1])),
    sample(input_handle=from_rows, size=4).gives(holds([*ROWS, [0, 0]])),
)
test_push_back = check_op(
    "TensorListPushBack",
    sample(input_handle=from_rows, tensor=ROWS[0]).gives(holds([*ROWS, ROWS[0]])),
    sample(input_handle=reserved, tensor=ROWS).raises(Invalid, "do not agree"),
    sample(input_handle=reserved, tensor=[1, 2]).raises(Invalid, "holds float64 tensors, not int32"),
    dtypes=False,
)
test_pop_back = check_op(
    "TensorListPopBack",
    sample(input_handle=from_rows, element_shape=-1, **F64).gives(holds(ROWS[:2]), ROWS[2]),
    sample(input_handle=partial(reserved, 0), element_shape=-1, **F64).raises(Invalid, "empty"),
)
test_get_item = check_op(
    "TensorListGetItem",
    sample(input_handle=from_rows, index=1, element_shape=[2], **F64).gives(ROWS[1]),
    sample(input_handle=from_rows, index=-1, element_shape=[2], **F64).raises(Invalid, "index -1"),
)
test_set_item = check_op(
    "TensorListSetItem",
    sample(input_handle=reserved, index=1, item=ROWS[0]).gives(holds([[0, 0], ROWS[0]])),
    sample(input_handle=partial(reserved, 0), index=0, item=ROWS[0], resize_if_index_out_of_bounds=True).gives(
        holds(ROWS[:1])
    ),
    dtypes=False,
)
test_erase = check_op(
    "_TensorListErase",
    sample(input_handle=from_rows, indices=[0, 2], element_shape=[2], **F64).gives(holds(ROWS * [[0], [1], [0]])),
)
test_from_tensor = check_op("TensorListFromTensor", sample(tensor=ROWS, element_shape=[-1]).gives(holds(ROWS)))
test_stack = check_op(
    "TensorListStack",
    sample(input_handle=from_rows, element_shape=[2], num_elements=3, **F64).gives(ROWS),
    sample(input_handle=partial(reserved, 1, -1), element_shape=-1, **F64).raises(Invalid, "no element is set"),
)
test_gather = check_op(
    "TensorListGather", sample(input_handle=from_rows, indices=[2, 2], element_shape=-1, **F64).gives(ROWS[[2, 2]])
)
test_scatter = check_op(
    "TensorListScatter", sample(tensor=ROWS, indices=[2, 1, 0], element_shape=-1).gives(holds(ROWS[::-1]))
)
test_scatter_v2 = check_op(
    "TensorListScatterV2",
    sample(tensor=ROWS[:1], indices=[0], element_shape=[2], num_elements=2).gives(holds([ROWS[0], [0, 0]])),
)
test_scatter_into = check_op(
    "TensorListScatterIntoExistingList",
    sample(input_handle=from_rows, tensor=ROWS[:1], indices=[3]).gives(holds([*ROWS, ROWS[0]])),
    dtypes=False,
)
test_concat = check_op("TensorListConcat", sample(input_handle=from_rows, **F64).gives(ROWS.ravel(), [2, 2, 2]))
test_concat_v2 = check_op(
    "TensorListConcatV2",
    sample(input_handle=partial(reserved, 2, -1), element_shape=[-1], leading_dims=[1, 2], **F64).gives(
        [0, 0, 0], [1, 2]
    ),
)
test_split = check_op(
    "TensorListSplit",
    sample(tensor=ROWS.ravel(), element_shape=[-1], lengths=[2, 2, 2]).gives(holds(ROWS)),
    sample(tensor=ROWS, element_shape=-1, lengths=[2, 2]).raises(Invalid, "add up to 4"),
)
test_push_back_batch = check_op(
    "TensorListPushBackBatch",
    sample(input_handles=two_lists, tensor=ROWS[1:]).gives(holds(ROWS[:2], ROWS[[1, 2, 2]])),
    dtypes=False,
)
test_concat_lists = check_op(
    "TensorListConcatLists",
    sample(input_a=two_lists, input_b=two_lists, **F64).gives(holds(ROWS[[0, 0]], ROWS[[1, 2, 1, 2]])),
)


def test_lists_behave_like_copied_python_lists():
    rng = np.random.default_rng(0)
    versions = [(from_rows(np.arange(float(size)), []), list(range(size))) for size in (0, 32, 1025)]
    for step in range(300):
        handle, model = versions[rng.integers(len(versions))]
        at = int(rng.choice([0, 1, 31, 32, 33, 1023, 1024, 1025, 1100]))
        if step % 3 == 0:
            versions.append((raw_ops.TensorListResize(input_handle=handle, size=at), (model + [0] * at)[:at]))
        elif step % 3 == 1 and at < len(model):
            changed = raw_ops.TensorListSetItem(input_handle=handle, index=at, item=np.float64(step))
            versions.append((changed, [*model[:at], step, *model[at + 1 :]]))
        else:
            versions.append(
                (raw_ops.AddN(inputs=[handle, raw_ops.ZerosLike(x=handle), handle]), [2 * x for x in model])
            )
    for handle, model in versions:
        assert stacked(handle).numpy().tolist() == model


def get(handle, index):
    return raw_ops.TensorListGetItem(input_handle=handle, index=index, element_shape=-1, **F64)


def pushed_and_popped(x):
    handle = raw_ops.TensorListPushBack(input_handle=from_rows(x), tensor=x[0] * x[1])
    rest, last = raw_ops.TensorListPopBack(input_handle=handle, element_shape=-1, **F64)
    shorter = raw_ops.TensorListPopBack(input_handle=rest, element_shape=-1, **F64).output_handle
    return stacked(shorter) * last * raw_ops.TensorListPopBack(input_handle=rest, element_shape=-1, **F64).tensor


def overwritten(x):
    handle = raw_ops.TensorListSetItem(input_handle=from_rows(x), index=1, item=x)
    handle = raw_ops.TensorListSetItem(input_handle=handle, index=4, item=x[2], resize_if_index_out_of_bounds=True)
    return (
        get(handle, 1) * get(handle, 0) * get(handle, 4) * get(raw_ops.TensorListResize(input_handle=handle, size=1), 0)
    )


def scattered_and_gathered(x):
    handle = raw_ops.TensorListScatterV2(tensor=x, indices=[2, 0, 2], element_shape=[2], num_elements=4)
    handle = raw_ops.TensorListScatterIntoExistingList(input_handle=handle, tensor=x[:2] * x[1:], indices=[0, 5])
    return raw_ops.TensorListGather(input_handle=handle, indices=[2, 2, 0, 1, 5], element_shape=-1, **F64)


def split_and_joined(x):
    handle = raw_ops.TensorListSplit(tensor=x, element_shape=-1, lengths=[1, 0, 2])
    return raw_ops.TensorListConcat(input_handle=handle, **F64).tensor * get(handle, 0)


def through_an_optional(x):
    optional = raw_ops.OptionalFromValue(components=[x, x * x, 7])
    types = {"output_types": [float64, float64, oprack.int32], "output_shapes": [None] * 3}
    return (
        raw_ops.OptionalGetValue(optional=optional, **types)[0]
        * raw_ops.OptionalGetValue(optional=optional, **types)[1]
    )


def through_tensor_arrays(x):
    handle, flow = raw_ops.TensorArrayV3(size=0, dtype=float64, dynamic_size=True, clear_after_read=False)
    flow = raw_ops.TensorArrayScatterV3(handle=handle, indices=[2, 0, 1], value=x, flow_in=flow)
    read = partial(raw_ops.TensorArrayReadV3, handle=handle, flow_in=flow, dtype=float64)
    flow = raw_ops.TensorArrayWriteV3(handle=handle, index=3, value=read(index=0) * read(index=2), flow_in=flow)
    rows = raw_ops.TensorArrayGatherV3(handle=handle, indices=[3, 1, 3], flow_in=flow, dtype=float64)
    handle, flow = raw_ops.TensorArrayV3(size=2, dtype=float64)
    flow = raw_ops.TensorArraySplitV3(handle=handle, value=rows, lengths=[2, 1], flow_in=flow)
    return raw_ops.TensorArrayConcatV3(handle=handle, flow_in=flow, dtype=float64).value


def loss_and_gradient(program, x):
    with oprack.GradientTape() as tape:
        tape.watch(x)
        loss = raw_ops.Sum(input=raw_ops.Sin(x=program(x)), axis=[0, 1])
    return loss, tape.gradient(loss, x)


PROGRAMS = [
    pushed_and_popped,
    overwritten,
    scattered_and_gathered,
    split_and_joined,
    through_an_optional,
    through_tensor_arrays,
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_first_and_second_gradients_match_finite_differences(program):
    start, step = uniform(3, 2), uniform(3, 2) * 1e-6
    x = oprack.constant(start)
    with oprack.GradientTape() as tape:
        tape.watch(x)
        gradient = loss_and_gradient(program, x)[1]
    above, below = (loss_and_gradient(program, oprack.constant(start + h)) for h in (step, -step))
    assert 2 * np.vdot(gradient, step) == pytest.approx(float(above[0] - below[0]), rel=1e-6)
    np.testing.assert_allclose(tape.gradient(gradient, x, 2 * step), above[1] - below[1], rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("program", [program for program in PROGRAMS if program is not through_tensor_arrays])
def test_gradients_are_the_same_in_a_traced_function(program):
    x = oprack.constant(uniform(3, 2))
    traced = oprack.function(partial(loss_and_gradient, program))
    np.testing.assert_allclose(traced(x)[1], loss_and_gradient(program, x)[1], rtol=1e-12)


def test_gradients_flow_through_lists_of_lists(gradient):
    nested = {"element_shape": -1, "element_dtype": oprack.variant}

    def function(x):
        outer = raw_ops.TensorListReserve(num_elements=2, **nested)
        for index, rows in [(0, x[:1]), (1, x * 5), (0, x * 2)]:
            outer = raw_ops.TensorListSetItem(input_handle=outer, index=index, item=from_rows(rows))
        outer = raw_ops.TensorListPushBack(input_handle=outer, tensor=from_rows(x * 7))
        outer = raw_ops.TensorListPopBack(input_handle=outer, **nested).output_handle
        first, again = (stacked(raw_ops.TensorListGetItem(input_handle=outer, index=0, **nested)) for _ in range(2))
        return first + again * 10

    np.testing.assert_array_equal(gradient(function, ROWS), np.full_like(ROWS, 22))


def test_an_unset_variant_adds_nothing():
    nested = {"element_shape": np.int32([]), "element_dtype": oprack.variant}
    outer = raw_ops.TensorListReserve(num_elements=1, **nested)
    unset = raw_ops.TensorListGetItem(input_handle=outer, index=0, **nested)
    np.testing.assert_array_equal(stacked(raw_ops.AddN(inputs=[unset, from_rows(), raw_ops.ZerosLike(x=unset)])), ROWS)
    with pytest.raises(Invalid, match="not a TensorList"):
        stacked(unset)


def test_pushes_and_pops_leave_earlier_lists_as_they_were(rng):
    versions = [(raw_ops.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=oprack.int32), [])]
    for step in range(600):
        handle, expected = versions[-1 - rng.integers(min(len(versions), 2))]
        if expected and rng.random() < 0.25:
            handle, last = raw_ops.TensorListPopBack(input_handle=handle, element_shape=-1, element_dtype=oprack.int32)
            assert int(last) == expected[-1]
            versions.append((handle, expected[:-1]))
        else:
            versions.append((raw_ops.TensorListPushBack(input_handle=handle, tensor=step), [*expected, step]))
        handle, expected = versions[rng.integers(len(versions))]
        if expected and step % 10 == 0:
            stacked = raw_ops.TensorListStack(input_handle=handle, element_shape=-1, element_dtype=oprack.int32)
            assert stacked.numpy().tolist() == expected


@pytest.mark.parametrize("indices", [[0, 1, 2], [2, 0, 1], [4, 0, 2], [1, 0, 1], [0, 1, 40]])
def test_scattered_rows_are_where_their_indices_say(indices):
    expected = np.zeros((max(indices) + 1, 2))
    for index, row in zip(indices, ROWS):
        expected[index] = row
    handle = raw_ops.TensorListScatterIntoExistingList(input_handle=reserved(), tensor=ROWS, indices=indices)
    np.testing.assert_array_equal(stacked(handle), expected)
    gathered = raw_ops.TensorListGather(input_handle=handle, indices=[1, 0, 1], element_shape=-1, **F64)
    np.testing.assert_array_equal(gathered, expected[[1, 0, 1]])
