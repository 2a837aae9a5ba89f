"""The CPU time of comparing two systems on 3,000 sentences, beside sacrebleu's paired bootstrap."""

import time
from collections.abc import Callable

import numpy as np
from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest

from pytest_claims import Session, metric

SENTENCES = 3000
ROUNDS = 3
rng = np.random.default_rng(0)

LETTERS = list("abcdefghijklmnopqrstuvwxyz")
WORDS = ["".join(rng.choice(LETTERS, rng.integers(2, 9))) for _ in range(10_000)]


def words(count: int) -> np.ndarray:
    """Draw the numbers of some words, roughly by Zipf's law."""
    return (len(WORDS) ** rng.random(count)).astype(int)


def as_text(sentence: np.ndarray) -> str:
    return " ".join(WORDS[word] for word in sentence) + "."


def translated(sentence: np.ndarray, mistakes: float) -> str:
    is_wrong = rng.random(len(sentence)) < mistakes
    return as_text(np.where(is_wrong, words(len(sentence)), sentence))


# News sentences have about 22 words.
sentences = [words(1 + int(length)) for length in rng.gamma(4, 5.4, SENTENCES)]
references = [as_text(sentence) for sentence in sentences]
new = [translated(sentence, 0.38) for sentence in sentences]
old = [translated(sentence, 0.40) for sentence in sentences]


def with_a_claim(kind: type) -> None:
    scorer = kind()
    with Session() as session:
        claim = session.claim("The new system is better.")
        claim.greater(metric(scorer, new, references), metric(scorer, old, references))


def with_sacrebleu(kind: type) -> None:
    scorers = {kind.__name__: kind(references=[references])}
    PairedTest([("old", old), ("new", new)], scorers, references=None, test_type="bs")()


def seconds(compare: Callable[[type], None], kind: type) -> float:
    started = time.process_time()
    compare(kind)
    return time.process_time() - started


print("| Metric | A check | sacrebleu's paired bootstrap |\n|---|--:|--:|")
for kind in (BLEU, CHRF):
    # The best of some rounds leaves out the imports. Each has a new tokenizer, with an empty cache.
    rounds = [(seconds(with_a_claim, kind), seconds(with_sacrebleu, kind)) for _ in range(ROUNDS)]
    ours, theirs = np.min(rounds, axis=0)
    print(f"| {kind.__name__} | {ours:.2f} s | {theirs:.2f} s |", flush=True)
