"""An author's text: finding the phrases that claims cite, and the markers that `fill` rewrites."""
