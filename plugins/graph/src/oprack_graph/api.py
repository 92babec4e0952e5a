"""All that other first-party packs may import of this plugin, beside `oprack_graph.ir`."""

from oprack_graph.failures import blame
from oprack_graph.ir import constant
from oprack_graph.replay import replay
from oprack_graph.shapes import merged
from oprack_graph.traits import DEFERRED

__all__ = ["DEFERRED", "blame", "constant", "merged", "replay"]
