"""`best_of`: the best of several candidates, chosen on seeds that no check reads.

This module only checks the arguments, and notes them in a `Tuning`. The quantity that it returns
stands for all the candidates. `checks/tuning/` scores them when a claim first reads that quantity,
and puts the winner in its place.
"""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, overload

from pytest_claims import units
from pytest_claims.errors import ClaimError
from pytest_claims.frames.query import FrameQuery, RowTest
from pytest_claims.quantities.base import (
    Evaluator,
    functions_of,
    has_summary_without_seed_values,
    name_unless_too_long,
)
from pytest_claims.quantities.inputs import Candidates, Tuning
from pytest_claims.quantities.operations import Evaluated
from pytest_claims.quantities.quantity import Quantity, QuantityLike
from pytest_claims.quantities.recorded import RecordedRuns
from pytest_claims.quantities.shared_text import shared_text, shared_words
from pytest_claims.quantities.values import describe, distinct_names, is_whole, on_one_line
from pytest_claims.record import BestDirection
from pytest_claims.trials.changes.sections import running_section, section_of_caller
from pytest_claims.trials.fingerprints.project import callers_frame

__tracebackhide__ = True

# More candidates than this are a search, whose every score no report could show.
MAX_CANDIDATES = 1000
# This many, rounded up to whole batches of the largest size, are well within the tuning seeds.
MAX_SEEDS_TO_CHOOSE_ON = 10_000

# How often each line of the project has called `best_of` during an import, by "file:line".
_calls_by_line: Counter[str] = Counter()


@overload
def best_of(
    candidates: Mapping[Any, RecordedRuns],
    *,
    seeds: int = 5,
    on: str | Callable[[RecordedRuns], QuantityLike],
    best: BestDirection = "highest",
    label: str | None = None,
) -> RecordedRuns: ...


@overload
def best_of(
    candidates: Mapping[Any, QuantityLike],
    *,
    seeds: int = 5,
    on: str | int | Callable[[Quantity], QuantityLike] | None = None,
    best: BestDirection = "highest",
    label: str | None = None,
) -> Quantity: ...


def best_of(
    candidates: Mapping[Any, RecordedRuns | QuantityLike],
    *,
    seeds: int = 5,
    on: Hashable | Callable[[Any], QuantityLike] | None = None,
    best: BestDirection = "highest",
    label: str | None = None,
) -> RecordedRuns | Quantity:
    """Choose the best of several candidates on seeds that no check reads.

    The winner of a search was partly lucky, so a check on the same seeds would flatter it. Here
    trials are scored on seeds of their own, which are the same in every run. Recorded candidates
    are scored on their first runs, which every check then leaves out, also of a paired rival.

    Nothing runs until a claim reads the result. The report names the choice and gives each
    candidate's score. A candidate whose score is NaN or infinite on any seed has diverged, and is
    not chosen. Of candidates that tie, the first is chosen.

    Parameters
    ----------
    candidates : dict
        Each candidate, by its name or its setting. All are quantities of trials, all are recorded
        columns, or all are recorded runs such as ``runs.where(rate=0.1)``. Recorded ones need the
        `by` of `recorded`, which says which run is which.
    seeds : int, default=5
        On how many seeds or recorded runs each candidate is scored, up to 10,000.
    on : key or callable, optional
        What is scored: a key of each trial's result, or the name of a recorded column. A function
        gets a candidate and returns a quantity, as ``lambda run: run["losses"][-1]`` does. By
        default the candidate itself is scored.
    best : {"highest", "lowest"}, default="highest"
        Which mean score wins.
    label : str, optional
        The name of the choice in reports, and for the markers of ``pytest-claims fill``.

    Returns
    -------
    Quantity or RecordedRuns
        The chosen candidate, to be used as any other of its kind.

    Raises
    ------
    ClaimError
        If there are no candidates or over 1,000, if they are of different kinds, or if they run on
        examples or are metrics. The check raises it if every candidate has diverged.

    Examples
    --------
    >>> import random
    >>> from pytest_claims import Session, best_of, trial
    >>> def train(seed, rate):
    ...     noise = random.Random(seed)
    ...     accuracy = 0.9 - abs(rate - 0.01)
    ...     return {"val": noise.gauss(accuracy, 0.01), "test": noise.gauss(accuracy, 0.01)}
    >>> tuned = best_of({rate: trial(train, rate=rate) for rate in (0.01, 0.1, 0.3)}, on="val")
    >>> with Session() as session:
    ...     check = session.claim("Tuned, it is above 85%.").greater(tuned["test"], 0.85)
    >>> check.verdict, check.choices[0].chosen
    ('supported', '0.01')
    """
    _refuse_bad_candidates(candidates)
    _refuse_bad_options(seeds, best, label)
    names = distinct_names(list(candidates), "candidates")
    candidate_list: list[Any] = list(candidates.values())
    scores = [_score_of(candidate, on) for candidate in candidate_list]
    _refuse_unfit_scores(scores)

    tuning = Tuning(
        id=_id_of_this_call(),
        text=f"best_of({shared_text(candidate_list)})",
        label=None if label is None else on_one_line(label),
        names=tuple(names),
        scores=tuple(scores),
        score_name=_name_of_score(scores, on),
        best=best,
        seed_count=int(seeds),
    )
    if isinstance(candidate_list[0], RecordedRuns):
        return _TunedRuns(candidate_list, tuning)
    return _tuned_quantity(candidate_list, tuning)


class _TunedRuns(RecordedRuns):
    """What `best_of` returns for recorded runs. Each method is applied to all the candidates."""

    def __init__(self, candidates: Sequence[RecordedRuns], tuning: Tuning) -> None:
        # `RecordedRuns` needs one query. Its methods only look at that query to refuse misuse, and
        # leave the real work to the methods below. So the first candidate's query will do.
        super().__init__(candidates[0]._query)
        self._candidates = candidates
        self._tuning = tuning

    def __repr__(self) -> str:
        return f"best_of({shared_text(self._candidates)})"

    def __getitem__(self, name: str) -> Quantity:
        columns = [candidate[name] for candidate in self._candidates]
        return _tuned_quantity(columns, self._tuning)

    def where(self, test: RowTest | None = None, /, **values: object) -> RecordedRuns:
        narrowed = [candidate.where(test, **values) for candidate in self._candidates]
        return _TunedRuns(narrowed, self._tuning)

    def _changed_by(self, call_text: str, **changes: Any) -> RecordedRuns:
        """Make the change of a method such as `last` or `dropna` in every candidate."""
        changed = [candidate._changed_by(call_text, **changes) for candidate in self._candidates]
        return _TunedRuns(changed, self._tuning)


def _tuned_quantity(candidates: Sequence[Quantity], tuning: Tuning) -> Quantity:
    """Make the quantity whose value is that of the candidate which wins the tuning.

    Its text and its name are what the candidates have in common. Candidates that are named
    "rate=0.1 loss" and "rate=0.5 loss" give the name "tuned loss".
    """

    def evaluate(evaluator: Evaluator) -> Evaluated:
        winner = candidates[evaluator.winners[tuning]]
        return winner.evaluate(evaluator)

    inputs = (Candidates(tuple(candidates), tuning),)
    text = f"best_of({shared_text(candidates)})"
    tuned = Quantity(text, inputs, evaluate, functions_of(candidates))
    common_name = shared_words(candidates)
    if common_name:
        # Candidates that come from `best_of` themselves must not give "tuned tuned loss".
        bare_name = common_name.removeprefix("tuned ")
        tuned.name = name_unless_too_long(f"tuned {bare_name}")
    tuned.unit = units.common_unit([candidate.unit for candidate in candidates])
    return tuned


def _score_of(candidate: Any, on: object) -> Quantity:
    """Return the quantity by which a candidate is scored, as `on` says."""
    if on is None:
        score = candidate
    elif callable(on):
        score = on(candidate)
    else:
        score = candidate[on]

    if isinstance(score, RecordedRuns):
        raise ClaimError(
            "The function best_of needs to know which column scores the candidates, as in "
            'on="val_accuracy".'
        )
    if not isinstance(score, Quantity) or not score.inputs:
        raise ClaimError(
            "The function given as on= must return a quantity of its candidate, as lambda run: "
            f'run["losses"][-1] does, and not {describe(score)}.'
        )
    return score


def _name_of_score(scores: Sequence[Quantity], on: object) -> str:
    """Return what reports call the score by which the candidates are judged.

    With on="val", that is "val". Otherwise it is the words that the names of all the scores share,
    or else their code with "..." where it differs, as in "train(rate=...)[0]".
    """
    if isinstance(on, str):
        return on_one_line(on)
    return shared_words(scores) or shared_text(scores)


def _id_of_this_call() -> str:
    """Make an id for the current call of `best_of`, under which the store holds its choice.

    Every xdist worker imports the same modules, and should find a choice that another has made. So
    a call during an import gets an id that is the same in all workers, from its line and how often
    that line has run: "test_a.py:12#1". Any other call gets a random id.
    """
    section = section_of_caller()  # that of an import, a claim, a fixture or a script
    section_of_claim_or_fixture = running_section.get()  # None if neither is running
    is_in_import = section is not section_of_claim_or_fixture and not section.is_in_script
    if not is_in_import:
        return os.urandom(8).hex()
    frame = callers_frame()
    line = f"{frame.f_code.co_filename}:{frame.f_lineno}"
    _calls_by_line[line] += 1
    return f"{line}#{_calls_by_line[line]}"


def _refuse_bad_candidates(candidates: object) -> None:
    """Refuse anything but a dict of quantities, or a dict of recorded runs."""
    example = "best_of({rate: trial(train, rate=rate) for rate in rates})"
    if not isinstance(candidates, Mapping):
        raise ClaimError(
            f"The function best_of takes a dict of candidates, as in {example}, not "
            f"{describe(candidates)}."
        )
    if not candidates:
        raise ClaimError(f"There are no candidates: the dict is empty. Write {example}.")
    if len(candidates) > MAX_CANDIDATES:
        raise ClaimError(
            f"The function best_of takes at most {MAX_CANDIDATES:,} candidates, and these are "
            f"{len(candidates):,}. Narrow the search down first."
        )
    first_name, first = next(iter(candidates.items()))
    first_kind = _kind_of_candidate(first_name, first)
    for name, candidate in candidates.items():
        kind = _kind_of_candidate(name, candidate)
        if kind != first_kind:
            raise ClaimError(
                f"The candidate {first_name!r} is {first_kind}, and {name!r} is {kind}. Give "
                "best_of candidates of one kind, which it can score on the same seeds."
            )


def _kind_of_candidate(name: object, candidate: object) -> str:
    """Name a candidate's kind for a message, and refuse one that can't be a candidate."""
    if isinstance(candidate, RecordedRuns):
        return "recorded runs"
    if not isinstance(candidate, Quantity) or not candidate.inputs:
        raise ClaimError(
            f"The candidate {name!r} is {describe(candidate)}, where best_of needs its runs: a "
            "quantity made with trial or recorded."
        )
    return "a recorded column" if candidate.columns else "made of trials"


def _refuse_bad_options(seeds: int, best: object, label: object) -> None:
    """Refuse a `seeds`, `best` or `label` that `best_of` can't use."""
    if not is_whole(seeds) or not 1 <= seeds <= MAX_SEEDS_TO_CHOOSE_ON:
        raise ClaimError(
            "The argument seeds of best_of must say on how many to score each candidate, from 1 to "
            f"{MAX_SEEDS_TO_CHOOSE_ON:,}, not {seeds!r}."
        )
    if best not in ("highest", "lowest"):
        raise ClaimError(f'The argument best must be "highest" or "lowest", not {best!r}.')
    if label is not None and not (isinstance(label, str) and label.strip()):
        raise ClaimError(f"The label of best_of must be some text, not {label!r}.")


def _refuse_unfit_scores(scores: Sequence[Quantity]) -> None:
    """Refuse scores that `best_of` can't compute on seeds or runs of their own.

    The winner must be chosen on data that no check reads. So each score has to be made either of
    trials on seeds, or of recorded runs that can be told apart, and have a value for each.
    """
    experiments = [experiment for score in scores for experiment in score.experiments]
    if any(experiment.examples is not None for experiment in experiments):
        raise ClaimError(
            "The function best_of can't choose on the examples of sampled_from. Split the list "
            "yourself: choose on one part, as with claim.table, and check the winner on the other."
        )
    if has_summary_without_seed_values(scores):
        raise ClaimError(
            "The function best_of needs a score for each seed or run, but a metric or a statistic "
            "across tasks is one number. For recorded tasks, tune each task on its own, or average "
            'them for each seed with recorded(..., by="seed", average=True).'
        )
    queries = [column.frame_query for score in scores for column in score.columns]
    if queries and experiments:
        raise ClaimError("The function best_of can't score trials and recorded runs together.")
    _refuse_unpaired_runs(queries)


def _refuse_unpaired_runs(queries: Sequence[FrameQuery]) -> None:
    """Refuse recorded candidates unless they all have a `by=`, and all the same one."""
    some_lack_by = any(not query.by for query in queries)
    have_different_by = len({query.by for query in queries}) > 1
    if some_lack_by or have_different_by:
        raise ClaimError(
            "The function best_of sets the same runs of each candidate aside, so it must know "
            'which run is which. Give all of them the same by=, as in recorded(..., by="seed").'
        )
