"""Running trials in a fork of the claim's process, which is the usual way on Linux.

- `backend` starts the fork, and notices when forking is to blame for a failure. Start there.
- `main` is what the fork itself runs.
- `safety` deals with the threads, files, memory and connections that a fork loses or shares.
- `open_files` deals with the buffers of the files that are open for writing.
- `deadlocks` notices a fork that waits for ever.
- `preloading` imports slow libraries once, for all later forks.
"""

from pytest_claims.trials.backends.fork.backend import Fork

__all__ = ["Fork"]
