"""Trains Keras models under a strategy, and compares them with those that one replica trains on the whole batches."""

import sys

import keras
import numpy as np
import tensorflow as tf
from keras import layers, optimizers

if sys.argv[1] == "workers":
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
else:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
assert strategy.num_replicas_in_sync == 2

random = np.random.default_rng(0)
x, ids, y = random.random((24, 3), np.float32), random.integers(0, 9, (24, 3)), random.random((24, 1), np.float32)
CASES = {
    "dense": lambda: (x, [layers.Dense(4, "tanh")], {"optimizer": optimizers.Adam(0.05, weight_decay=0.1)}),
    "embedding": lambda: (ids, [layers.Embedding(9, 2), layers.Flatten()], {"optimizer": optimizers.SGD(0.1, 0.9)}),
    "normalized": lambda: (x, [layers.BatchNormalization(synchronized=True)], {"optimizer": optimizers.SGD(0.1)}),
    "steps": lambda: (x, [], {"optimizer": optimizers.RMSprop(0.05), "steps_per_execution": 2}),
    "eager": lambda: (x, [], {"optimizer": optimizers.SGD(0.1, use_ema=True), "run_eagerly": True}),
    "scaled": lambda: (x, [], {"optimizer": optimizers.LossScaleOptimizer(optimizers.SGD(0.1))}),
    "accumulated": lambda: (x, [], {"optimizer": optimizers.SGD(0.1, gradient_accumulation_steps=2)}),
}


def build(case):
    inputs, hidden, options = CASES[case]()
    model = keras.Sequential([keras.Input((3,), dtype=inputs.dtype.name), *hidden, layers.Dense(1)])
    model.compile(loss="mse", metrics=["mae"], **options)
    return inputs, model


def results(inputs, model):
    data = tf.data.Dataset.from_tensor_slices((inputs, y)).batch(8)
    history = model.fit(data, epochs=2, shuffle=False, verbose=0).history
    scores = model.evaluate(inputs, y, batch_size=8, verbose=0)
    return [*model.get_weights(), history["loss"], history["mae"], scores, model.predict(inputs[:11], 4, verbose=0)]


for case in sys.argv[2:]:
    with strategy.scope():  # Each process draws other weights, and must start from the first one's.
        inputs, model = build(case)
    _, alone = build(case)
    alone.set_weights(model.get_weights())
    for got, expected in zip(results(inputs, model), results(inputs, alone), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5, err_msg=case)
    print(case)
