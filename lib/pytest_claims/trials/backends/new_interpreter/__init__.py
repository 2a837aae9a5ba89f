"""Running trials in a new interpreter: where there is no fork, at a revision, and on Dask.

Start reading at `backend`, which explains the whole.

- `backend` gathers, in the claim's process, all that the new interpreter needs.
- `instructions` holds that, and starts the interpreter.
- `main` is the program that the new interpreter runs.
- `package` is the pickled experiment, with the way to load it.
- `expected_globals` makes the new interpreter's globals agree with those of the claim's process.
- `unpicklable` finds the part to blame when an experiment can't be pickled.
- `inventory` lists the code that an interpreter on another machine has loaded, and compares it.

The import of the project itself, with its patches, is the job of `trials.reimport`.
"""

from pytest_claims.trials.backends.new_interpreter.backend import NewInterpreter

__all__ = ["NewInterpreter"]
