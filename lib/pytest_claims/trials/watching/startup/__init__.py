"""The audit hook that logs a trial's file accesses, in `pytest_claims_hook`.

This folder is put on PYTHONPATH during a trial. Each Python program that the trial starts then
imports `sitecustomize` from here, which starts the hook in that program too.
"""
