"""The listed values are TensorFlow's."""

import numpy as np
import pytest

import oprack
from oprack import errors
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError


def state(**more):
    return {"resource": lambda: oprack.Variable(np.int64([1, 2, 3])).handle, "algorithm": 1, **more}


test_uniform = check_op(
    "StatefulUniform",
    sample(**state(shape=[2])).gives([0.45901167, 0.53342485]),
    sample(**state(shape=[2], algorithm=4)).raises(Invalid, "Philox"),
)
test_normal = check_op("StatefulStandardNormalV2", sample(**state(shape=[2])).gives([-0.26016375, -1.220522]))
test_truncated = check_op(
    "StatefulTruncatedNormal",
    sample(**state(shape=[5])).gives([-0.26016375, -1.220522, -0.26770854, -0.06486105, 0.3224278]),
)
test_full_int = check_op("StatefulUniformFullInt", sample(**state(shape=[1])).gives([17457156414005493989]))
test_int = check_op("StatefulUniformInt", sample(**state(shape=[3], minval=np.int64(2), maxval=50)).gives([7, 9, 12]))
test_binomial = check_op(
    "StatefulRandomBinomial",
    sample(**state(shape=[5, 2], counts=[10.0, 100.0], probs=0.3)).gives(
        lambda x: x[:2].tolist() == [[6, 25], [2, 20]]
    ),
)
test_skip = check_op("RngSkip", sample(**state(delta=2)), sample(**state(delta=[2])).raises(Invalid, "delta"))
test_entropy = check_op("NonDeterministicInts", sample(shape=[9]).gives(lambda x: len(set(x)) == 9))


def test_rng_skip_moves_as_far_as_a_draw():
    skipped, drawn = (oprack.random.Generator.from_seed(1) for _ in range(2))
    oprack.raw_ops.RngSkip(resource=skipped.state.handle, algorithm=1, delta=6)
    drawn.normal([2, 3])
    assert skipped.state.numpy().tolist() == drawn.state.numpy().tolist() == [1537, 0, 0]


def test_a_function_goes_on_with_the_eager_stream():
    generator, twin = (oprack.random.Generator.from_seed(1234) for _ in range(2))
    draw = oprack.function(lambda: generator.normal([2]))
    np.testing.assert_allclose(twin.normal([2]), [0.9356609, 1.0854305], 1e-5)
    draw()
    np.testing.assert_array_equal(draw(), twin.normal([2]))


def test_a_checkpoint_and_a_saved_model_keep_the_place_in_the_stream(tmp_path):
    module = oprack.Module()
    module.generator = oprack.random.Generator.from_seed(5)
    module.draw = oprack.function(lambda: module.generator.uniform([3]), input_signature=[])
    module.draw()
    checkpoint = oprack.train.Checkpoint(generator=module.generator)
    path = checkpoint.save(str(tmp_path / "state"))
    oprack.saved_model.save(module, str(tmp_path / "model"))
    expected = module.draw()
    checkpoint.restore(path).assert_consumed()
    np.testing.assert_array_equal(module.draw(), expected)
    np.testing.assert_array_equal(oprack.saved_model.load(str(tmp_path / "model")).draw(), expected)


def test_split_generators_differ_and_the_global_one_can_be_replaced():
    first, second = oprack.random.get_global_generator().split(2)
    assert first.key != second.key
    oprack.random.set_global_generator(first)
    assert oprack.random.get_global_generator() is first


@pytest.mark.parametrize("arguments", [{}, {"state": [1, 2], "alg": "philox"}, {"state": [1, 2, 3], "alg": "other"}])
def test_a_bad_state_is_refused(arguments):
    with pytest.raises(ValueError, match=r"state|alg"):
        oprack.random.Generator(**arguments)
