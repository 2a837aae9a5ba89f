"""Reading LaTeX into a `Document`, roughly as it would be typeset.

Start with `reader.py`, which says how far this imitation of TeX goes.

- `reader.py` takes one token after another, and writes what each one shows.
- `formulas.py` uses that reader for a single formula of a Markdown text.
- `tokens.py` cuts the text of one file into tokens.
- `markers.py` finds the markers among a file's tokens.
- `stream.py` holds the tokens that are still to be read. It reads arguments and expands macros.
- `definitions.py` keeps the author's macros and switches, and skips the branches not taken.
- `includes.py` finds the files that a text includes, and puts their tokens into the stream.
- `known.py` has tables of what the common macros and environments show.
"""
