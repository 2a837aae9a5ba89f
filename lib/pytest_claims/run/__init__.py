"""What every run does, whether pytest or a `Session` drives it: decide claims, and keep the record.

A `ClaimRun` decides one claim, and ends as a `FinishedClaim`. The `RunRecorder` collects those into
the record. The two may live in different processes. Start with `claim_run`.

- `claim_run` takes the questions that a claim's verbs make.
- `deciding` has `checks` decide each question, and `kept_checks` keeps the checks for the record.
- `judgement` turns a claim's checks, and the way its code ended, into one verdict and an outcome.
- `assertions` tells a failed `assert` on a refuted check from a bug in the claim's code.
- `claim_figures` draws a claim's figures once it has been judged.
- `citations` looks up the phrases that a claim cites.
- `location` finds the line of the user's code at which an error arose.
- `recorder` keeps the record, and `record_writer` writes the reports and the history.
- `record_keys` keeps apart two claims that have the same record key.
"""
