"""Writing the part of an entry that a marker asks for, such as the "range" in "gain | range".

Each public function takes one kind of entry and the name of a part, and returns plain text. A
marker that names no part has the part "". An unknown part raises a ClaimError that lists the known
ones, as docs/reference/texts.md does. The parts of a curve are in `curve_markers.py`.
"""

from collections.abc import Callable, Collection

from pytest_claims.errors import ClaimError
from pytest_claims.record import Cell, Check, ChoiceEntry, Record, TableEntry
from pytest_claims.reports import choices, sizes, table_captions, table_numbers, words

# These stand for a table itself, with its caption and without. They are markup, and no plain text.
WHOLE_TABLE_PARTS = ("", "bare")


def text_of_check(check: Check, part: str) -> str:
    """Write a part of a check, by default its estimate. Refuse one that this check lacks."""
    writers: dict[str, Callable[[Check], str | None]] = {
        "": sizes.estimate,  # such as "3.1 points"
        "number": lambda check: sizes.estimate(check, with_unit=False),  # such as "3.1"
        "range": sizes.signed_range,
        "seeds": _sample_count,
        "verdict": _verdict,
        "chosen": _chosen_candidate,
        "median": sizes.median,
        "sd": sizes.standard_deviation,
        "size": sizes.size,  # the estimate with its range
        "result": lambda check: str(sizes.size_phrase(check)),  # the whole phrase around the size
    }
    _refuse_unknown_part(part, writers, check.key)
    text = writers[part](check)
    if text is None:
        raise ClaimError(
            f"The record has no {part or 'estimate'} for {check.key}. Ask for another part of it."
        )
    return text


def _verdict(check: Check) -> str:
    """Write a check's verdict, and whether it is unverified: "supported, unverified"."""
    if check.is_unverified:
        return f"{check.verdict}, unverified"
    return check.verdict or ""


def _sample_count(check: Check) -> str:
    """Write a check's number of seeds or rows: "30", or "5 and 8" for independent samples."""
    if check.counted_rows:  # it has read recorded runs, with a count for each sample
        return " and ".join(f"{count:,}" for count in check.counted_rows.counts)
    return f"{check.sample_size:,}"


def _chosen_candidate(check: Check) -> str | None:
    """Name the candidate that the check's `best_of` has chosen, or return None if it has none."""
    if len(check.choices) > 1:
        raise ClaimError(
            f"The check {check.key} rests on {len(check.choices)} choices. Give the best_of that "
            "you mean a label=, and name that in the marker."
        )
    return check.choices[0].chosen if check.choices else None


def text_of_table(table: TableEntry, part: str) -> str:
    """Write a table's "seeds" or "caption", or for a ranking also its "diagram" or "ranks".

    The caller deals with the `WHOLE_TABLE_PARTS`. They appear here only so that the message on an
    unknown part lists them too.
    """
    texts = {"seeds": _run_count_text(table), "caption": table_captions.caption(table)}
    if table.ranking:
        texts["diagram"] = table_captions.diagram_caption(table)
        texts["ranks"] = table_captions.ranking_in_words(table)
    _refuse_unknown_part(part, [*texts, *WHOLE_TABLE_PARTS], table.key)
    return texts[part]


def _run_count_text(table: TableEntry) -> str:
    """Write the table's sample size without its last word: "3 to 5 runs" becomes "3 to 5"."""
    count, _, _noun = table_captions.sample_size(table).rpartition(" ")
    return count


def text_of_cell(cell: Cell, part: str) -> str:
    """Write a cell that holds a mean rank or a published number. The part "number" omits its unit.

    Any other cell is a measurement, which a marker reaches as a check: see `text_of_check`.
    """
    _refuse_unknown_part(part, ["", "number"], cell.key)
    return table_numbers.text_for_sentence(cell, with_unit=part != "number")


def text_of_choice(choice: ChoiceEntry, part: str, key: str) -> str:
    """Write a part of what a `best_of` has chosen, by default the name of the chosen candidate.

    `key` names the choice in the message on an unknown part, since a choice has no key of its own.
    """
    texts = {
        "": choice.chosen,
        "chosen": choice.chosen,
        "score": choices.score_text(choice, choices.chosen_candidate(choice)),
        "scores": choices.scores(choice),
        "seeds": f"{len(choice.seeds):,}",
    }
    _refuse_unknown_part(part, texts, key)
    return texts[part]


def text_of_run(record: Record, part: str) -> str:
    """Write the run's seed block or one of its counts, by default the counts of all verdicts.

    A count is refused if the run has not covered all claims.
    """
    if part == "block":
        return str(record.run.seed)
    if not record.is_full:
        raise ClaimError("The run was partial, so its counts would be wrong. Run every claim.")
    finding_count = sum(claim.is_finding for claim in record.claims)
    counts = {
        "": words.tally(record),
        "claims": f"{len(record.claims):,}",
        "findings": f"{finding_count:,}",
    }
    _refuse_unknown_part(part, [*counts, "block"], key="*")  # a marker names the run as "*"
    return counts[part]


def _refuse_unknown_part(part: str, known_parts: Collection[str], key: str) -> None:
    """Raise a ClaimError unless the part is one of those known for the entry with this key."""
    if part not in known_parts:
        listed = ", ".join(name for name in known_parts if name)
        raise ClaimError(f"The record has no part {part!r} for {key}. Use one of {listed}.")
