"""The places in which trials can run, and how a single trial is run in any of them.

An experiment's pool tries the backends in the order Dask, fork, new interpreter, and uses the first
that can run it. Start reading at `interface`, and then `local` and `isolation`, through which every
trial goes in the end.

- `interface` says what the runner asks of a backend and of its processes.
- `local` runs trials in the current process, which may be a child or the claim's own.
- `isolation` runs one trial: it seeds the generators, and puts the process back afterwards.
- `event_loop` runs the coroutines of an async experiment.
- `threads` limits the threads of torch, OpenMP and BLAS.
- `after_import` acts on a library as soon as a trial imports it.

The backends that use other processes:

- `fork/` forks the claim's process. This is the usual backend on Linux.
- `new_interpreter/` starts Python afresh, and sends it the experiment.
- `dask/` starts such interpreters on the workers of a cluster.

What those have in common:

- `children/` has the two ends of the pipes between a child and its parent.
- `pickling/` pickles experiments, patches and examples for a new interpreter.
"""
