"""What one trial read and wrote. The trial's process sends this back with the result."""

from dataclasses import dataclass, field

from pytest_claims.trials.watching.file_status import FileStatus


@dataclass
class Accesses:
    """The files and environment variables that one trial touched.

    Libraries' own files and the trial's temporary files are left out. The fields up to `ran_script`
    say what the result depends on. The later ones say how the trial may meet other trials, and
    their paths have symbolic links resolved. A file's status is its time of modification and size.

    Attributes
    ----------
    read
        The files that it read and did not write, and the folders that it listed.
    variables
        A digest of each environment variable that it read, by name. None stands for an unset one.
    imported
        The names of the modules that it was the first in its process to import.
    project_files
        The files of those modules that belong to the project.
    ran_script
        Whether it started another program, whose imports can't be seen.
    preexisting
        The files that it read with content from before the trial, each with its status then.
    left
        The files that it changed and that were there at its end, each with its status then.
    written
        The files that it changed other than by appending, as one does to a log.
    read_back
        The files that it wrote first and then read.
    made
        The folders that it created.
    listed
        The folders that it both listed and wrote in.
    lookalikes
        If the trial wrote a file and then listed its folder, this maps the file to the others there
        whose names differ only in numbers. The trial could have picked one in place of its own.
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
    project_files: list[str] = field(default_factory=list)
    ran_script: bool = False

    preexisting: dict[str, FileStatus] = field(default_factory=dict)
    left: dict[str, FileStatus] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    read_back: set[str] = field(default_factory=set)
    made: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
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
