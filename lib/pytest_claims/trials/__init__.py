"""Runs experiments: computes their trials, and shares and keeps the results.

The layer above, `checks`, asks for the results of some experiments on some seeds. This package
knows nothing of verdicts. Start with `engine`, which is the way in, and then `scheduling.runner`.

The folders, in the order in which a check meets them:

1. `experiments/` has what `trial(...)` makes, what each trial is given, and what it returns.
2. `changes/` refuses a check if something that an experiment reads has changed since `trial`.
3. `fingerprints/` digests values, code and files.
4. `cache/` makes an experiment's key of those digests, and has the store of results.
5. `revisions/` prepares an experiment that is to run with the code of another git commit.
6. `scheduling/` takes each result from the store, or decides when and where its trial runs.
7. `backends/` runs trials in a fork, a new interpreter, a Dask worker or the claim's process.
8. `watching/` sees which files and environment variables a trial uses, and finds state in them.

Three more folders serve those:

- `reimport/` imports the project again in a new interpreter, safely and with the claim's patches.
- `patches/` recognises mocks and the patches that are in force.
- `system/` deals with the operating system and the process: settings, temporary folders, GPUs.
"""
