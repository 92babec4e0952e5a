"""Runs graph functions: chooses, compiles and caches the programs for the shapes that arrive."""
