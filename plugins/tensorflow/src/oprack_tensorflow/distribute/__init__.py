"""Distribution strategies: one step of a program, run on several replicas."""
