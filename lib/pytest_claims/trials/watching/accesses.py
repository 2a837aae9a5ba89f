"""What one trial read and wrote. The trial's process sends this back with the result."""

from dataclasses import dataclass, field

from pytest_claims.trials.watching.file_status import FileStatus


@dataclass
class Accesses:
    """The files and environment variables that one trial touched.

    Libraries' own files and the trial's temporary files are left out. A file's status is its time
    of modification and its size. The paths of files have their symbolic links resolved. For a
    file that was opened through a link, `read` has the link's path as well.

    Attributes
    ----------
    read
        The files that it read and did not write, and the folders that it listed.
    variables
        A digest of each environment variable that it read, by name. None stands for an unset one.
    imported, imported_project_files
        The modules that it was the first in its process to import, and the files of those
        among them that are the project's.
    ran_program
        Whether it started a program such as `python train.py` or `python -m train`. What that
        program imports can't be seen.
    older_files_read
        The files that it read with content from before the trial, each with its status then.
    written
        The files that it created or changed, other than by appending as to a log.
    changed
        All the files of `written`, and also those that it only appended to. Each has its status at
        the trial's end.
    read_back
        The files that it wrote first and then read.
    made_folders
        The folders that it created.
    listed_output_folders
        The folders that it both listed and wrote in.
    lookalikes
        The files that it could have mistaken for its own. Say that it wrote "best-0.91.pt", and
        listed the folder to find that file again. If "best-0.87.pt" was there too, this may be
        {"best-0.91.pt": {"best-0.87.pt": status}}.
    had_cache_off
        Whether the cache of Hugging Face's `datasets` was turned off for it.
    started, ended
        When it began and ended, in nanoseconds.
    bytes_written
        How much its process wrote in the meantime. It is infinite where the system does not say.
    """

    read: set[str] = field(default_factory=set)
    variables: dict[str, str | None] = field(default_factory=dict)
    imported: list[str] = field(default_factory=list)
    imported_project_files: list[str] = field(default_factory=list)
    ran_program: bool = False

    older_files_read: dict[str, FileStatus] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    changed: dict[str, FileStatus] = field(default_factory=dict)
    read_back: set[str] = field(default_factory=set)
    made_folders: set[str] = field(default_factory=set)
    listed_output_folders: set[str] = field(default_factory=set)
    lookalikes: dict[str, dict[str, FileStatus]] = field(default_factory=dict)
    had_cache_off: bool = False

    started: int = 0
    ended: int = 0
    bytes_written: float = 0

    def may_have_written(self, status: FileStatus) -> bool:
        """Say whether this trial could have written a file that has this status.

        The file must have changed while the trial ran, and be no larger than all that the trial
        wrote. The second test keeps a trial from being blamed for another process's file.
        """
        changed_meanwhile = self.started <= status.modified <= self.ended
        return changed_meanwhile and status.size <= self.bytes_written
