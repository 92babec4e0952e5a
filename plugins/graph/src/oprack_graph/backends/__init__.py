"""The ways in which a graph runs: as generated Python, or node by node through the interceptors."""
