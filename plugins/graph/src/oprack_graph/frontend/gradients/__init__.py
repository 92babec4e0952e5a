"""Gradients that the op rules alone cannot add to a graph: for unknown shapes, control flow and custom_gradient."""
