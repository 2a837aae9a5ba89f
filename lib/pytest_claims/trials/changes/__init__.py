"""Refuses a check if what an experiment reads has changed since `trial` was called.

`trial(...)` only writes an experiment down, and a check runs it later. An author who sets a global
to 4, calls `trial`, sets it to 32 and calls `trial` again would compare 32 with 32. Start with
`snapshot`.

- `snapshot` notes all that one experiment reads, and later lists each `change`.
- `sections` says until when a change counts, since a fixture's later patch is deliberate.
- `refusal` turns the changes into the error of a check.

What an experiment reads:

- `reach` follows its code to all the `variables` that it reads.
- `later_helpers` follows the functions that were not yet defined at the call of `trial`.

How that is copied and compared:

- `takers` decides when calls of `trial` share a snapshot.
- `value_snapshot` copies one value, by means of `shallow_copies`, and `differences` compares two.
- `path_snapshot` copies and compares the files at one path.

Which differences are innocent:

- `own_caches` excuses a cache that the experiment's own code fills.
- `additions` guesses whether a key that is new between two sides is seen by the earlier one.
- `container_uses` reads from the code how it uses dicts and lists, for those two.
"""
