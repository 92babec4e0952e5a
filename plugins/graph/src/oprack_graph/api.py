"""What other first-party packs may import of this plugin, beside `ir` and `tracing`."""

from oprack_graph.backends.replay import replay
from oprack_graph.custom_gradients import GradientMarker
from oprack_graph.failures import blame
from oprack_graph.ir import constant
from oprack_graph.traits import DEFERRED, is_control
from oprack_graph.watching import FunctionWatcher

__all__ = ["DEFERRED", "FunctionWatcher", "GradientMarker", "blame", "constant", "is_control", "replay"]
