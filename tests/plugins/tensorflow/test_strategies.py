"""The strategies in one process, without Keras."""

import numpy as np
import pytest
from logical import cpus

import oprack
from oprack import distribute


@pytest.fixture
def mirrored():
    with cpus(2) as devices:
        yield distribute.MirroredStrategy(devices)


@pytest.fixture(params=["eager", "traced"])
def staged(request):
    return oprack.function if request.param == "traced" else lambda f: f


def number():
    return oprack.cast(distribute.get_replica_context().replica_id_in_sync_group + 1, oprack.float32)


def local(strategy, value):
    return [np.asarray(each).tolist() for each in strategy.experimental_local_results(value)]


def test_the_default_strategy_is_one_replica():
    strategy = distribute.get_strategy()
    assert not distribute.has_strategy() and not distribute.in_cross_replica_context()
    assert strategy.reduce("MEAN", strategy.run(lambda x: x * 2, (oprack.constant([1.0, 2.0]),)), 0) == 3


def test_a_scope_is_across_the_replicas_and_run_is_in_one():
    strategy = distribute.OneDeviceStrategy("CPU:0")
    with strategy.scope():
        assert distribute.get_strategy() is strategy and distribute.get_replica_context() is None
        assert strategy.run(distribute.in_cross_replica_context) is False
        with pytest.raises(RuntimeError, match="in the scope of"), distribute.OneDeviceStrategy("CPU:0").scope():
            pass
    assert not distribute.has_strategy()


def test_batches_are_shared_even_if_short(mirrored, staged):
    data = mirrored.experimental_distribute_dataset(oprack.data.Dataset.range(5).batch(4))
    step = staged(lambda batch: mirrored.run(lambda x: x * 2, (batch,)))
    assert [local(mirrored, step(batch)) for batch in data] == [[[0, 2], [4, 6]], [[8], []]]


def test_collectives_and_their_gradient(mirrored, staged):
    def step():
        context, x = distribute.get_replica_context(), number()
        with oprack.GradientTape() as tape:
            tape.watch(x)
            total = context.all_reduce("SUM", x * x)
        return total, tape.gradient(total, x), context.all_gather(x[None], 0)

    results = staged(lambda: mirrored.run(step))()
    assert [local(mirrored, each)[-1] for each in results] == [5, 8, [1, 2]]


@pytest.mark.parametrize("synchronization", ["ON_WRITE", "ON_READ"])
@pytest.mark.parametrize(("aggregation", "expected"), [("SUM", 3), ("MEAN", 1.5), ("ONLY_FIRST_REPLICA", 1)])
def test_updates_are_aggregated(mirrored, staged, synchronization, aggregation, expected):
    with mirrored.scope():
        variable = oprack.Variable(
            0.0,
            trainable=False,
            synchronization=oprack.VariableSynchronization[synchronization],
            aggregation=oprack.VariableAggregation[aggregation],
        )

    @staged
    def step():
        mirrored.run(lambda: variable.assign_add(number()))

    step()
    assert variable.numpy() == expected


def test_a_checkpoint_restores_every_copy(mirrored, tmp_path):
    with mirrored.scope():
        variable = oprack.Variable(1.0)
        total = oprack.Variable(
            0.0,
            trainable=False,
            synchronization=oprack.VariableSynchronization.ON_READ,
            aggregation=oprack.VariableAggregation.SUM,
        )
    mirrored.run(lambda: total.assign_add(number()))
    checkpoint = oprack.train.Checkpoint(variable=variable, total=total)
    path = checkpoint.save(str(tmp_path / "run"))
    variable.assign(5.0)
    mirrored.run(lambda: total.assign_add(number()))
    checkpoint.restore(path).assert_consumed()
    assert local(mirrored, variable) == [1, 1] and total.numpy() == 3


def test_our_optimizers_sum_the_gradients_of_the_replicas(mirrored, staged):
    with mirrored.scope():
        variable, optimizer = oprack.Variable(1.0), oprack.optimizers.SGD(0.125, momentum=0.5)

    def in_replica():
        with oprack.GradientTape() as tape:
            loss = variable * number()
        optimizer.apply_gradients([(tape.gradient(loss, variable), variable)])

    step = staged(lambda: mirrored.run(in_replica))
    step()
    step()
    assert local(mirrored, variable) == [0.0625, 0.0625] and optimizer.iterations.numpy() == 2


def test_our_optimizers_refuse_a_step_that_would_leave_the_copies_unequal(mirrored):
    outside, gradient = oprack.optimizers.SGD(0.1), oprack.constant(1.0)
    with mirrored.scope():
        variable, inside = oprack.Variable(1.0), oprack.optimizers.SGD(0.1)
    with pytest.raises(ValueError, match="inside Strategy.run"):
        inside.apply_gradients([(gradient, variable)])
    with pytest.raises(ValueError, match="outside the strategy's scope"):
        mirrored.run(lambda: outside.apply_gradients([(gradient, variable)]))
    assert local(mirrored, variable) == [1, 1]


def test_an_error_in_one_replica_reaches_the_caller(mirrored):
    def step():
        if number() == 2:
            raise KeyError("second")
        distribute.get_replica_context().all_reduce("SUM", 1.0)

    with pytest.raises(KeyError, match="second"):
        mirrored.run(step)
    assert local(mirrored, mirrored.run(number)) == [1, 2]


def test_workers_in_tf_config_are_not_left_to_train_alone(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {"worker": ["a:1", "b:1"]}}')
    with pytest.raises(RuntimeError, match="mpiexec"):
        distribute.MultiWorkerMirroredStrategy()


def test_the_shares_of_a_loss_add_up_to_that_of_one_replica(mirrored, staged):
    def losses():
        x = number() * [1.0, 3.0]
        average = oprack.nn.compute_average_loss
        return average(x), average(x, global_batch_size=6), oprack.nn.scale_regularization_loss([1.0, 2.0])

    totals = mirrored.reduce("SUM", staged(lambda: mirrored.run(losses))(), None)
    np.testing.assert_allclose(totals, [3, 2, 3], rtol=1e-6)
    with mirrored.scope(), pytest.raises(RuntimeError, match=r"inside Strategy\.run"):
        oprack.nn.scale_regularization_loss([1.0])


def test_replicas_are_in_the_callers_scopes_and_only_the_first_logs(mirrored, staged, tmp_path):
    def step():
        return oprack.summary.scalar("loss", number()), oprack.constant(oprack.get_current_name_scope())

    with oprack.summary.create_file_writer(tmp_path).as_default(step=1), oprack.name_scope("train"):
        written, scope = staged(lambda: mirrored.run(step))()
    assert local(mirrored, written) == [True, False] and local(mirrored, scope) == [b"train"] * 2
    assert next(tmp_path.iterdir()).read_bytes().count(b"train/loss") == 1


def test_a_generator_made_in_the_scope_has_a_stream_for_each_replica(mirrored, staged):
    with mirrored.scope():
        generator = oprack.random.Generator.from_seed(1)
    draw = staged(lambda: mirrored.run(lambda: (generator.normal([2]), generator.uniform([2], 0, 99, oprack.int32))))
    normal, integers = draw()
    # The numbers are TensorFlow's.
    np.testing.assert_allclose(local(mirrored, normal), [[-0.8793045, 1.4680789], [0.0206616, 1.9473345]], atol=1e-5)
    assert local(mirrored, integers) == [[76, 2], [33, 13]]
    assert local(mirrored, generator.state) == [[1025, 0, 0]] * 2
