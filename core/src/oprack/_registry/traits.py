"""What a graph has to know of an op, beyond its signature. With no traits, it assumes the worst."""

from enum import Enum, auto


class Trait(Enum):
    """A fact about an op, which `op.declare` records and `op.traits` lists."""

    READS_ONLY = auto()  # It is stateful, but changes nothing. Any other stateful op may write the handles it gets.
    DRAWS_RANDOM = auto()  # Its only effect is to move on in a stream of random numbers, so it may run early.
    KEEPS_SHAPES = auto()  # It may write the variables that it gets, but never gives one another shape.
    ASSIGNS = auto()  # It gives its first input, a variable, the value of its second.
    MAKES_HANDLES = auto()  # The handles that it returns are not those of variables.
    IDENTITY = auto()  # Its outputs are its inputs.
    BLOCKS_GRADIENT = auto()  # It is an identity, but not for gradients.
    SHAPE_ONLY = auto()  # Its outputs follow from the types and shapes of its inputs, unless those are variants.
    SEES_CONSTANTS = auto()  # While tracing, its check gets small constants, and the attr `_is_traced`.
    RUNS_PYTHON = auto()  # It runs a user's code, which may touch any variable, and cannot be saved.
    RUNS_FUNCTIONS = auto()  # It runs functions that its inputs hold, as an iterator does, which may do the same.
    CALL = auto()  # It passes its inputs to the function `f`.
    IF = auto()  # It passes all inputs but the first to `then_branch` or `else_branch`.
    CASE = auto()  # It passes all inputs but the first to one of `branches`.
    LOOP = auto()  # It passes its inputs through `body` for as long as `cond` holds.
    LIST_GRADIENT = auto()  # Its last input is a float that only orders calls, and whose gradient is a list.
