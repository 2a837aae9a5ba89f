"""Putting the choices of `best_of` into words, for every view."""

from pytest_claims.record import CandidateEntry, ChoiceEntry
from pytest_claims.reports.scales import Scale
from pytest_claims.reports.words import plural

# A sentence names only so many candidates or runs. The page and the record have them all.
_MAX_CANDIDATES_LISTED = 20
_MAX_RUNS_LISTED = 10


def describe_with_scores(choice: ChoiceEntry) -> str:
    """Give the sentences of `describe_winner`, and then the candidates' scores."""
    return f"{describe_winner(choice)} Scores: {scores(choice)}."


def describe_winner(choice: ChoiceEntry) -> str:
    """Say which candidate won and how, and warn of a tie or of scores that are not verified.

    For example: "For rate, best_of chose 0.01, for the highest mean accuracy on 5 seeds that no
    check reads."
    """
    highest_or_lowest = choice.best
    score_name = choice.score
    sentences = [
        f"{_subject(choice)} chose {choice.chosen}, for the {highest_or_lowest} mean "
        f"{score_name} on {_tuning_seeds_or_runs(choice)}."
    ]
    tied_count = sum(candidate.is_best for candidate in choice.candidates)
    if tied_count > 1:
        sentences.append(f"It is the first of {tied_count:,} candidates that tied.")
    if choice.verified is False:  # it is None for recorded runs, which can't be repeated
        sentences.append("No repeat has confirmed the scores, so another run may choose another.")
    return " ".join(sentences)


def _subject(choice: ChoiceEntry) -> str:
    """Name the call of `best_of` at the start of a sentence, by its label or else by its code."""
    return f"For {choice.label}, best_of" if choice.label else choice.code


def _tuning_seeds_or_runs(choice: ChoiceEntry) -> str:
    """Say on which seeds or recorded runs the candidates were scored.

    For example: "5 seeds that no check reads", or "2 runs that the checks leave out (run 1, 2)".
    """
    count = len(choice.seeds)
    was_scored_on_trials = choice.run_column is None
    if was_scored_on_trials:
        return f"{plural(count, 'seed')} that no check reads"
    run_ids = choice.seeds  # for recorded runs, this field holds cells of `run_column`
    listed = ", ".join(map(str, run_ids[:_MAX_RUNS_LISTED]))
    if count > _MAX_RUNS_LISTED:
        listed += ", ..."
    return f"{plural(count, 'run')} that the checks leave out ({choice.run_column} {listed})"


def scores(choice: ChoiceEntry) -> str:
    """List the candidates' scores, the best first: "92.8% for adam; 90.2% for sgd"."""
    ranked = _best_first(choice)
    listed = ranked[:_MAX_CANDIDATES_LISTED]
    items = [_name_with_score(choice, candidate) for candidate in listed]
    if len(ranked) > len(listed):
        items.append(f"and {len(ranked) - len(listed):,} more")
    return "; ".join(items)


def _name_with_score(choice: ChoiceEntry, candidate: CandidateEntry) -> str:
    """Write a candidate's name and score: "92.8% for adam", or "sgd diverged on 2 of 5"."""
    score = score_text(choice, candidate)
    return f"{candidate.name} {score}" if candidate.diverged else f"{score} for {candidate.name}"


def _best_first(choice: ChoiceEntry) -> list[CandidateEntry]:
    """Sort the candidates by their mean scores. Those that have diverged come last."""
    scored = [candidate for candidate in choice.candidates if not candidate.diverged]
    diverged = [candidate for candidate in choice.candidates if candidate.diverged]
    # Only a diverged candidate lacks a mean, so `or 0.0` is just for the type checker.
    scored.sort(key=lambda candidate: candidate.mean or 0.0, reverse=choice.best == "highest")
    return scored + diverged


def score_text(choice: ChoiceEntry, candidate: CandidateEntry) -> str:
    """Write a candidate's mean score, such as "92.8%", or else "diverged on 2 of 5".

    Digits are added until the winner's score looks different from each loser's. So 92.84% and
    92.81% are not both written as "92.8%".
    """
    if candidate.mean is None:
        return f"diverged on {candidate.diverged:,} of {len(choice.seeds):,}"
    if candidate.is_best:  # it is the winner, or has tied with the winner
        must_differ_from = [other.mean for other in choice.candidates if not other.is_best]
    else:
        must_differ_from = [chosen_candidate(choice).mean]
    return Scale(choice.unit).text(candidate.mean, apart_from=must_differ_from)


def chosen_candidate(choice: ChoiceEntry) -> CandidateEntry:
    """Return the entry of the candidate that was chosen."""
    return next(candidate for candidate in choice.candidates if candidate.name == choice.chosen)
