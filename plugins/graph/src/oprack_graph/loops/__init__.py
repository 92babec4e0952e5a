"""Runs a loop in C, if one turn of it is a single run of C kernels. Only a graph with a loop imports this."""
