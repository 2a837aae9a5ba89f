"""Decides which trials are the same, and stores their results so that claims can share them.

A stored result is borrowed only if its key matches and its dependencies are unchanged. The key is
known before the trial runs, and the dependencies only afterwards. Start with `keys`.

- `keys` gives an experiment its key, from its code, its arguments and the set-up.
- `warm_caches` adds to the key what the project's `functools` caches hold.
- `dependencies` lists the files and environment variables that a result depends on.
- `store` keeps results, locks and notes in `.claims_cache/`.
"""
