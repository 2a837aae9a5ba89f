"""An author's text, read once for the phrases that claims cite and the markers of `fill`."""
