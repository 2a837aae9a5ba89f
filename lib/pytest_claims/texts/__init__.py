"""Reading the source text: the lesson or paper that the claims are about.

A text in any format is read into a `Document`, which holds what a reader of the finished text
would see. That one reading serves three uses: finding the phrases that claims cite, finding the
markers that `pytest-claims fill` writes into, and drawing `source.html`.

Start with `document.py`, and then read `source.py`.

- `document.py` defines `Document`, with its blocks, its styled text and its markers.
- `source.py` has `SourceText`, which finds a cited phrase in one or more documents.
- `phrases.py` decides what counts as an occurrence of a phrase.
- `spellings.py` has the other spellings of a phrase, such as "λ" for "lambda".
- `generated.py` finds a phrase that runs across a reference or a computed value.
- `nearest.py` finds the passage that is most like a phrase which does not occur.
- `formats.py` chooses the reader for a file, keeps what was read last, and reads plain text.
- `files.py` reads files from the disk, and lists the suffixes of each format.
- `inclusion.py` has the errors for a file that a text includes.
- `markdown/`, `latex/` and `notebook.py` are the readers of those formats.
"""
