"""Rewrites a function's syntax tree, so that its control flow calls the runtime."""
