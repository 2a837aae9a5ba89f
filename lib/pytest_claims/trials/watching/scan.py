"""Looks at the folders that an experiment's code names, to find the files that C code writes.

A function such as `torch.save` opens its file in C, which raises no audit event. So the likely
places are scanned before and after a trial, and the two scans are compared. The strings in the
experiment's code suggest those places. A file whose path is wholly computed is missed.
"""

import os
from collections.abc import Collection
from itertools import islice

from pytest_claims.trials.watching.file_status import FileStatus, status_of

# These keep a scan quick if a string names a large data set. They are a judgement, and generous
# for a folder of checkpoints.
_MAX_ENTRIES_IN_A_FOLDER = 2000
_MAX_ENTRIES_TRIED_AS_SUBFOLDERS = 100

# The status of each file that a scan has found, by its path.
Scan = dict[str, FileStatus]


def scan_named_places(strings: Collection[str]) -> Scan:
    """Return the status of each file that these strings from an experiment's code may refer to.

    A string that names a folder stands for the files in it and in its direct subfolders. Any string
    may also be part of a file's path: "out/model_" stands for the files in the folder "out" whose
    names contain "model_", such as "out/model_3.pt".
    """
    named_folders = {os.path.realpath(string) for string in strings if os.path.isdir(string)}
    paths = _entries_two_levels_deep(named_folders)

    parent_folders = {os.path.dirname(os.path.realpath(string)) for string in strings}
    folders_not_yet_listed = parent_folders - named_folders
    # A string such as "out/" gives an empty part, which every name would contain.
    name_parts = {os.path.basename(string) for string in strings} - {""}
    paths += _entries_containing(name_parts, folders_not_yet_listed)
    return statuses_of(paths)


def growth_of_changed_files(before: Scan, after: Scan) -> dict[str, int]:
    """Return the files that are new or different in a later scan, with the bytes they gained."""
    growth_by_file = {}
    for path, status in after.items():
        if path not in before:
            growth_by_file[path] = status.size
        elif status != before[path]:
            growth_by_file[path] = status.size - before[path].size
    return growth_by_file


def _entries_two_levels_deep(folders: set[str]) -> list[str]:
    """List the paths in these folders, and in their direct subfolders, up to the limits above."""
    direct = []
    for folder in folders:
        direct += visible_entries(folder)
    nested = []
    for possible_subfolder in direct[:_MAX_ENTRIES_TRIED_AS_SUBFOLDERS]:
        nested += visible_entries(possible_subfolder)  # adds nothing for a file
    return direct + nested


def _entries_containing(name_parts: set[str], folders: set[str]) -> list[str]:
    """List the paths in these folders whose names contain any of these parts."""
    paths = []
    for folder in folders:
        for path in visible_entries(folder):
            if any(part in os.path.basename(path) for part in name_parts):
                paths.append(path)
    return paths


def statuses_of(paths: Collection[str]) -> Scan:
    """Return the status of each of these paths that is a regular file."""
    statuses = {}
    for path in paths:
        status = status_of(path)
        if status is not None:
            statuses[path] = status
    return statuses


def visible_entries(folder: str) -> list[str]:
    """List the paths in a folder, up to a limit and without hidden ones.

    The list is empty if `folder` is a file, is missing or can't be read.
    """
    try:
        with os.scandir(folder) as entries:
            first_entries = islice(entries, _MAX_ENTRIES_IN_A_FOLDER)
            return [entry.path for entry in first_entries if not entry.name.startswith(".")]
    except OSError:
        return []
