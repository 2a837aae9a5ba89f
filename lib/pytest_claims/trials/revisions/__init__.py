"""`.at(revision)`: an experiment that runs the project's code as a git revision has it."""
