"""Signals, forks and threads: what keeps the rest whole when they strike. It imports nothing of oprack."""
