"""Making, reshaping and picking from tensors."""

from api_cases import eager, floats, ints, raises

CASES = [
    lambda tf, x=floats(3, 4): tf.reduce_sum(x, axis=1),
    lambda tf, x=floats(3, 4), i=ints(2, high=3): tf.gather(x, i),
    lambda tf, x=floats(3, 4): tf.split(x, 2, axis=1),
    raises(lambda tf, x=floats(3, 4): tf.reshape(x, [5])),
    eager(lambda tf, x=floats(3, 4): tf.Variable(x).assign_add(x)),
]
