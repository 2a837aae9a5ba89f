"""Saying why a record may lack a label or a file that a text asks for, in `fill`'s messages."""

from pytest_claims.record import Record


def why_results_are_missing(record: Record) -> str | None:
    """Say that a claim ended in an error or that the run was partial, and what to do about it.

    Returns None if neither is so.
    """
    sentences = []
    keys_with_errors = [claim.key for claim in record.claims if claim.verdict == "error"]
    if keys_with_errors:
        sentences.append(
            f"The claim {keys_with_errors[0]} ended in an error, so its results are missing. "
            "Mend that claim, and run the claims again."
        )
    if record.run.partial:
        sentences.append(
            "Only some claims were run, as with -k, so the results of the others are missing. "
            "Run all claims, and fill from that record."
        )
    return " ".join(sentences) or None
