"""Dealings with the operating system and with the state of the whole process.

These modules know nothing of checks or experiments, and each can be read alone.

- `process_group` starts programs so that they can't outlive this process.
- `temporary` makes temporary folders, and removes those that a killed run has left.
- `process_settings` reads and restores the environment variables and the settings of libraries.
- `library_settings` lists those settings for numpy, scikit-learn and torch.
- `gpu` gives a GPU's memory back, and recognises an error that says it has run out.
- `objects` finds the objects of a class, and the parts of an object.
"""
