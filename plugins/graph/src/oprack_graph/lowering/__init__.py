"""From nodes and the shapes that arrive to a `Program`: specialise, rewrite, schedule, and plan the memory."""
