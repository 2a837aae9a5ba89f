"""Reading LaTeX into a `Document`, roughly as it would be typeset.

Start with `reader.py`, which says how far this imitation of TeX goes.

- `reader.py` takes one token after another, and acts on each.
- `environments.py` acts on the start and the end of an environment.
- `writer.py` puts text into the document, in the current style, block and cell.
- `formulas.py` uses the reader for a single formula of a Markdown text.
- `tokens.py` cuts the text of one file into tokens.
- `markers.py` finds the markers among a file's tokens.
- `stream.py` holds the tokens that are still to be read. It reads arguments and expands macros.
- `definitions.py` keeps the author's macros, and `conditions.py` skips the branches not taken.
- `includes.py` finds the files that a text includes, and puts their tokens into the stream.
- `known.py` has tables of what the common macros and environments show.
"""
