"""An audit of the lesson "Training in practice" on neural networks.

There is one file for each of its sections. A claim tests what the lesson says, unless it is marked
`claim_beyond`.
"""
