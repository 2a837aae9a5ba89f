"""Importing the project a second time, in a new interpreter, without doing harm.

The claim's process has imported the project once. A second import could erase the user's files, as
a module does that empties `checkpoints/`. And it lacks the claim's patches, so it could make the
real call that a mock was there to prevent. Start reading at `plan`, which ties the rest together.

- `plan` is what the claim's process tells the new interpreter about importing.
- `baseline` notes the state of the claim's process before any fixture has run.
- `alarm` stops the new interpreter in a way that the user's code can't swallow.
- `import_hook` runs code before and after each import.

The user's files:

- `guard` stops an import that is about to destroy a file.
- `databases` tells it when SQLite is about to drop a table or delete from one.
- `logs` keeps log handlers from emptying or rotating their files.
- `users_files` tells the user's files from caches and temporary files.
- `birth` tells when a file was made.
- `shell` reads a command line for the files that it would destroy.

The claim's patches, which `trials.patches` has found:

- `sent_patches` describes them, in the claim's process.
- `patch_applier` keeps the right ones in force during each import, in the new interpreter.
- `moments` decides which those are.
- `remade_patch` makes and undoes one of them.
- `trap` stands in for a patch whose value can't be sent.
"""
