"""Reading Markdown into a `Document`, with the markdown-it library.

Start with `reader.py`.

- `reader.py` turns the parser's tokens into the document's blocks and text.
- `comments.py` first takes the comments out of the text, and collects the markers among them.
- `parser.py` sets the library up, and gives each token its line.
"""
