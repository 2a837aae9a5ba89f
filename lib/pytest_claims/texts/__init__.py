"""Reading the source text: the lesson or paper that the claims are about.

A text in any format is read into a `Document`, which holds what a reader of the finished text
would see. That one reading serves three uses: finding the phrases that claims cite, finding the
markers that `pytest-claims fill` writes into, and drawing `source.html`.

Start with `document.py`, and then read `source.py`.

- `document.py` defines `Document`, with its blocks, its styled text and its markers.
- `source.py` has `SourceText`, which finds a cited phrase in one or more documents.
- `phrases.py` decides what counts as an occurrence of a phrase.
- `nearest.py` finds the passage that is most like a phrase which does not occur.
- `formats.py` chooses the reader for a file, and reads plain text.
- `files.py` reads a file from the disk, and lists the suffixes of each format.
- `markdown/` and `latex/` are the readers of those formats.
"""
