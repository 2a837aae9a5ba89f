"""An audit of the lesson "Training in practice" on neural networks.

There is one file for each of its sections. A claim tests the words that it cites, unless it is
marked `claim_beyond`. Slow claims that only measure give the sizes in docs/lesson.md.
"""
