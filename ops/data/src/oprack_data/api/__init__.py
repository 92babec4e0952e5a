"""`data.Dataset` and its kin, written in ops so that they work eagerly and while tracing."""
