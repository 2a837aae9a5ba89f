"""Reading Markdown into a `Document`, with the markdown-it library.

This includes what Quarto, MyST and Jupyter add to Markdown, as far as it changes the wording.

Start with `reader.py`.

- `reader.py` turns the parser's block tokens into the document's blocks.
- `inline.py` writes the text within a block, with its styles, formulas and references.
- `comments.py` first takes the comments out of the text, and collects the markers among them.
- `parser.py` sets the library up for each dialect, and gives each token its line.
- `syntax.py` has the rules that the library and its plugins lack, such as Quarto's divs.
- `fences.py` tells what stands between two lines of backticks: code, prose or a directive.
- `hiding.py` knows which divs, spans and cells a book leaves off its pages.
- `code_cells.py` decides what is shown of a cell of code, by its options and the book's.
- `includes.py` finds an included file, and `excerpts.py` picks the part of it that is meant.
- `book.py` finds the folder of the book, and reads its settings.
"""
