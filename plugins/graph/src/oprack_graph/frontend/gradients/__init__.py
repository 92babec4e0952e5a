"""Gradients that need more than an op's rule on whole shapes: unknown sizes, control flow and custom_gradient."""
