"""Putting the choices of `best_of` into words, for every view."""

from pytest_claims.record import CandidateEntry, ChoiceEntry
from pytest_claims.reports.scales import Scale
from pytest_claims.reports.words import plural

# A sentence names only so many candidates or runs. The page and the record have them all.
_MAX_CANDIDATES_LISTED = 20
_MAX_RUNS_LISTED = 10


def in_full(choice: ChoiceEntry) -> str:
    """Say what was chosen and how, and give the candidates' scores."""
    return f"{summary(choice)} Scores: {scores(choice)}."


def summary(choice: ChoiceEntry) -> str:
    """Say which candidate was chosen, by which score and on which seeds, with any caveats."""
    sentences = [
        f"{_subject(choice)} chose {choice.chosen}, for the {choice.best} mean "
        f"{choice.score} on {_seeds_scored(choice)}."
    ]
    tied_count = sum(candidate.is_best for candidate in choice.candidates)
    if tied_count > 1:
        sentences.append(f"It is the first of {tied_count:,} candidates that tied.")
    if choice.verified is False:
        sentences.append("No repeat has confirmed the scores, so another run may choose another.")
    return " ".join(sentences)


def _subject(choice: ChoiceEntry) -> str:
    """Name the call of `best_of` at the start of a sentence, by its label or else by its code."""
    return f"For {choice.label}, best_of" if choice.label else choice.code


def _seeds_scored(choice: ChoiceEntry) -> str:
    """Say on what the candidates were scored, as in "5 seeds that no check reads"."""
    count = len(choice.seeds)
    if choice.run_column is None:
        return f"{plural(count, 'seed')} that no check reads"
    listed = ", ".join(map(str, choice.seeds[:_MAX_RUNS_LISTED]))
    if count > _MAX_RUNS_LISTED:
        listed += ", ..."
    return f"{plural(count, 'run')} that the checks leave out ({choice.run_column} {listed})"


def scores(choice: ChoiceEntry) -> str:
    """List the candidates' scores, the best first: "92.8% for 0.01; 90.2% for 0.1"."""
    ranked = _best_first(choice)
    listed = ranked[:_MAX_CANDIDATES_LISTED]
    items = [_name_with_score(choice, candidate) for candidate in listed]
    if len(ranked) > len(listed):
        items.append(f"and {len(ranked) - len(listed):,} more")
    return "; ".join(items)


def _name_with_score(choice: ChoiceEntry, candidate: CandidateEntry) -> str:
    """Write "92.8% for 0.01", or else "0.5 diverged on 2 of 5"."""
    score = score_text(choice, candidate)
    return f"{candidate.name} {score}" if candidate.diverged else f"{score} for {candidate.name}"


def _best_first(choice: ChoiceEntry) -> list[CandidateEntry]:
    """Sort the candidates by their mean scores. Those that have diverged come last."""
    scored = [candidate for candidate in choice.candidates if not candidate.diverged]
    diverged = [candidate for candidate in choice.candidates if candidate.diverged]
    scored.sort(key=lambda candidate: candidate.mean or 0.0, reverse=choice.best == "highest")
    return scored + diverged


def score_text(choice: ChoiceEntry, candidate: CandidateEntry) -> str:
    """Write a candidate's mean score, or how often it diverged.

    The score gets enough digits to tell the chosen candidate from those that it has beaten.
    """
    if candidate.mean is None:
        return f"diverged on {candidate.diverged:,} of {len(choice.seeds):,}"
    if candidate.is_best:
        apart_from = [other.mean for other in choice.candidates if not other.is_best]
    else:
        apart_from = [chosen_candidate(choice).mean]
    return Scale(choice.unit).text(candidate.mean, apart_from)


def chosen_candidate(choice: ChoiceEntry) -> CandidateEntry:
    """Return the entry of the candidate that was chosen."""
    return next(candidate for candidate in choice.candidates if candidate.name == choice.chosen)
