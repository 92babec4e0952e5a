"""Whole scripts, as people write them for TensorFlow."""

import numpy as np

from api_cases import Case, floats, ints

WHOLE = ("gradient", "static", "sizes", "rank", "traced_gradient")


def make_network(tf, widths):
    class Dense(tf.Module):
        def __init__(self, inputs, outputs, seed):
            super().__init__()
            start = np.random.default_rng(seed).normal(0, inputs**-0.5, [inputs, outputs])
            self.w = tf.Variable(tf.constant_initializer(start)([inputs, outputs], tf.float32), name="w")
            self.b = tf.Variable(tf.zeros_initializer()([outputs]), name="b")

        def __call__(self, x):
            with tf.name_scope("dense"):
                return tf.matmul(x, self.w) + self.b

    class Network(tf.Module):
        def __init__(self):
            super().__init__()
            self.layers = [Dense(widths[i], widths[i + 1], i) for i in range(len(widths) - 1)]

        def __call__(self, x):
            for layer in self.layers[:-1]:
                x = tf.nn.tanh(layer(x))
            return self.layers[-1](x)

    return Network()


def training_loop(tf, features=floats(40, 5), labels=ints(40, high=3)):
    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)
    model, count = make_network(tf, [5, 8, 3]), tf.Variable(0, trainable=False, dtype=tf.int64)
    velocities = [tf.Variable(tf.zeros_like(v)) for v in model.trainable_variables]

    @tf.function(input_signature=[tf.TensorSpec([None, 5]), tf.TensorSpec([None], tf.int32)])
    def step(x, y):
        tf.debugging.assert_shapes([(x, ("N", 5)), (y, ("N",))])
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(tf.one_hot(y, 3), model(x)))
            loss += 1e-3 * tf.add_n([tf.nn.l2_loss(v) for v in model.trainable_variables])
        grads, _ = tf.clip_by_global_norm(tape.gradient(loss, model.trainable_variables), 0.5)
        rate = 0.3 * tf.pow(0.9, tf.cast(count.assign_add(1), tf.float32) / 4)
        for variable, velocity, grad in zip(model.trainable_variables, velocities, grads):
            variable.assign_sub(rate * velocity.assign(0.9 * velocity + grad))
        return tf.debugging.check_numerics(loss, "loss")

    with tf.device("/GPU:0"):
        losses = [step(features[i : i + 16], labels[i : i + 16]) for _ in range(3) for i in range(0, 40, 16)]
    predicted = tf.argmax(model(features), axis=-1, output_type=tf.int32)
    return losses, tf.math.confusion_matrix(labels, predicted), f"{losses[-1]:.3f}", int(count)


def physics_informed_net(tf):
    model = make_network(tf, [2, 8, 8, 1])
    t, x = (tf.reshape(axis, [-1, 1]) for axis in tf.meshgrid(tf.linspace(0.0, 1.0, 4), tf.linspace(-1.0, 1.0, 5)))

    def residual(t, x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([t, x])
            u = model(tf.concat([t, x], axis=1))
            u_x = tape.gradient(u, x)
        return tape.gradient(u, t) + u * u_x - 0.01 / np.pi * tape.gradient(u_x, x)

    def step(t, x):
        with tf.GradientTape() as tape:
            at_start = model(tf.stack([tf.zeros_like(x[:, 0]), x[:, 0]], axis=1)) + tf.sin(np.pi * x)
            loss = tf.reduce_mean(tf.square(residual(t, x))) + tf.reduce_mean(at_start**2)
        for variable, grad in zip(model.trainable_variables, tape.gradient(loss, model.trainable_variables)):
            variable.assign_sub(0.05 * grad)
        return loss

    steps = step, tf.function(step), tf.function(step, input_signature=[tf.TensorSpec([None, 1])] * 2)
    return [each(t, x) for each in steps for _ in range(2)], model.trainable_variables


CASES = [Case(training_loop, skip=WHOLE), Case(physics_informed_net, skip=WHOLE)]
