"""Algorithms on rows of uneven length, written in ops. They treat a dense tensor as one with no ragged axis."""
