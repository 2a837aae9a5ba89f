"""Digests of values, of the code that they reach, and of files. Keys are made of these.

Start with `fingerprint`. The other modules each answer one question for it.

- `fingerprint` walks through a value, and on through the project's code and globals.
- `describer` chooses how to take each object apart, and `findings` collects what it meets.
- `descriptions` takes apart one plain object, such as a list, a dataclass or an array.
- `live_objects` does that for loggers, locks and mocks, whose inner state must not count.
- `names` finds the globals and modules that a function refers to.
- `project` tells the project's own files and modules from those of libraries.
- `contents` digests files and folders.
- `function_caches` reads what a `functools` cache holds.
"""
