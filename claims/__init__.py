"""The statements of the lesson on training neural networks, one file for each section."""
