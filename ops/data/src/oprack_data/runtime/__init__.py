"""What runs a pipeline: cursors, threads, seeds and saved positions."""
