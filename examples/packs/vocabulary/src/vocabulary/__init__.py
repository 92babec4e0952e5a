"""An op in C, with an attr, threads, a gradient and a size that depends on the data."""
