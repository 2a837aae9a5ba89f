"""Runs an experiment with the project's code as a git revision has it: `.at(revision)`.

The revision's files are copied to a temporary folder, and a new interpreter imports the project
from there. The hard part is to compare like with like. Any of today's code that reaches the
revision's side makes the gate compare today with today, and pass. Most modules here close one such
path, or refuse the check where it can't be closed.

Start with `resolver`. In the order in which a gate uses them:

- `arguments` asks the author about arguments that today's code may have built.
  - `call_arguments` lists them with their source, and `syntax` reads that source.
  - `own_versions` recognises the paths and functions of which each side gets its own.
- `resolver` turns the experiment into a `call` of the revision's code, with the help of these:
  - `git` finds the commit, and copies its files.
  - `installed` finds the project's packages that pip has installed, which hold today's code.
  - `pickling` sends the experiment by name, so that the revision supplies its own version.
  - `edits` finds edited functions that both sides would share.
  - `patches` finds the globals that a fixture has changed for today's side only.
  - `caches` guesses which untracked files today's code may have computed.
- `loader` runs in the new interpreter, and leads its imports to the copy.
"""
