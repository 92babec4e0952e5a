import oprack as tf
from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample


def array(dtype=tf.float32):
    return raw_ops.TensorArrayV3(size=2, dtype=dtype).handle


test_plain = check_op(
    "TensorArrayGradV3",
    sample(handle=array, flow_in=0.0, source="a"),
    sample(handle=lambda: array(tf.string), flow_in=0.0, source="a").raises(errors.InvalidArgumentError, "no gradient"),
)
test_with_shape = check_op(
    "TensorArrayGradWithShape", sample(handle=array, flow_in=0.0, shape_to_prepend=[3], source="a")
)


def test_writes_add_up_and_the_rest_is_zeros():
    on = {"handle": array(), "flow_in": 0.0}
    raw_ops.TensorArrayScatterV3(**on, indices=[0, 1], value=[[5.0, 5.0], [6.0, 6.0]])
    for _ in range(2):
        grad = {"handle": raw_ops.TensorArrayGradV3(**on, source="a").grad_handle, "flow_in": 0.0}
        raw_ops.TensorArrayWriteV3(**grad, index=1, value=[1.0, 2.0])
    assert raw_ops.TensorArrayGatherV3(**grad, indices=[0, 1], dtype=tf.float32).numpy().tolist() == [[0, 0], [2, 4]]
    other = raw_ops.TensorArrayGradWithShape(**on, shape_to_prepend=[3], source="b").grad_handle
    assert raw_ops.TensorArrayReadV3(handle=other, index=0, flow_in=0.0, dtype=tf.float32).shape == [3, 2]
