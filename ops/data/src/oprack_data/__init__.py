"""Input pipelines. `api` builds them from the ops in `ops`, whose kernels stand on `runtime`."""
