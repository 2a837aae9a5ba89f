"""Getting a check's results: which trial runs when, in which process, and beside which others.

Start with `runner.py`. A trial passes through the first four modules in this order.

- `runner.py`: the `Runner` serves one check. It turns seeds into jobs (`job.py`), and plans ahead.
- `scheduler.py` decides which job starts next, and what to do when one fails.
- `running_jobs.py` borrows a job's result or starts the job, and takes in its replies.
- `pool.py` supplies the processes of one experiment, from the first backend that can run it.
- `slots.py` lets a busy check use the share of xdist workers that have finished.
- `write_locks.py` keeps trials that write to the same place from running at the same time.
- `result_saver.py` decides which results go into the store, and which are kept for later runs.
- `result_buffer.py` keeps the results that a claim has read, for the repeat and for figures.
"""
