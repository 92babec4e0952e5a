"""String kernels that need Python before C: to compile a pattern, index a table, or learn what characters become."""
