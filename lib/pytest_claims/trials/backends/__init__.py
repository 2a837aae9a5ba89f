"""Where trials run: in a fork, a new interpreter, a Dask worker or the claim's own process."""
