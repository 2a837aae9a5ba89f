"""Watches what each trial reads and writes outside its own memory.

That serves two purposes. A stored result may be borrowed only while all that its trial read is
unchanged. And a file that one trial writes and another reads is state, which is an error.

Start with `watch`, which runs around each trial in the trial's own process.

- `startup/` has the audit hook, which logs each file access.
- `environ` notes the environment variables that a trial reads.
- `scan` finds the files that C code writes, which the hook can't see.
- `access_log` reads the hook's log, and `file_uses` turns it into the `accesses` of one trial.
- `listings` finds the files that a trial may have picked from a folder in place of its own.
- `file_status` tells whether a file has changed.

The others use those accesses, or watch what the hook can't:

- `file_state` refuses a trial that has read another trial's file, and `writers` knows whose it is.
- `data_paths` knows the files that trials may share all the same.
- `sqlite_state` refuses state that passes through an open connection to SQLite, and
  `sqlite_tables` finds the tables that a trial has read and written.
"""
