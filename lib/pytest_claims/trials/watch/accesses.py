"""What a trial was seen to touch."""

from dataclasses import dataclass, field


@dataclass
class Accesses:
    """Paths are absolute. Libraries' own files and the trial's temporary ones are left out."""

    # What it depends on:
    read: set[str] = field(default_factory=set)  # files, and folders that it listed
    variables: dict[str, str | None] = field(default_factory=dict)  # digests, by name
    imported: set[str] = field(default_factory=set)
    ran_script: bool = False  # in another process, whose imports can't be seen

    # What it changes:
    written: set[str] = field(default_factory=set)
    appended: set[str] = field(default_factory=set)  # such as a log, which disturbs no other trial
    read_back: set[str] = field(default_factory=set)  # written first, and then read
    rewritten: set[str] = field(default_factory=set)  # read first, and then changed
    # Modification times in nanoseconds, of the files that it found and of those that it left.
    found_times: dict[str, int] = field(default_factory=dict)
    left_times: dict[str, int] = field(default_factory=dict)

    @property
    def changed(self) -> set[str]:
        return self.written | self.appended
