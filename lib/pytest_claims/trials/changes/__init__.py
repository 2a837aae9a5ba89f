"""Refuses a check if what an experiment reads has changed since `trial` was called.

`trial(...)` only writes an experiment down, and a check runs it later. An author who sets a global
to 4, calls `trial`, sets it to 32 and calls `trial` again would compare 32 with 32. Start with
`snapshot`.

- `snapshot` notes all that one experiment reads, and later names what has changed.
- `sections` says until when a change counts, since a fixture's later patch is deliberate.
- `refusal` turns the changes into the error of a check.
- `additions` guesses whether a key that is new between two sides is seen by the earlier one.
- `container_uses` reads from the code how it uses dicts and lists, and which of them it fills.
- `variables` finds the variables that a function reads.
- `value_snapshot` copies and compares one value, with the help of `shallow_copies`.
- `path_snapshot` does the same for the files at one path.
"""
