"""Computing trials in another process: a child of this one, or one on a Dask cluster."""
