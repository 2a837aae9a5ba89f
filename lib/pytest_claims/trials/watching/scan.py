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

    A string may name a folder, as "out" does, or be a piece of a file's path, as "out/model_" is.
    """
    named_folders = {os.path.realpath(string) for string in strings if os.path.isdir(string)}
    in_named_folders = _entries_two_levels_deep(named_folders)
    partly_named = _partly_named_entries(strings, already_listed=named_folders)
    return statuses_of(in_named_folders + partly_named)


def _partly_named_entries(strings: Collection[str], already_listed: set[str]) -> list[str]:
    """List the paths of which these strings may be pieces: "out/model_" finds "out/model_3.pt".

    Each string is cut into a folder and a piece of a name. Every piece is looked for in every one
    of those folders, except in the folders that are `already_listed`.
    """
    parent_folders = {os.path.dirname(os.path.realpath(string)) for string in strings}
    # A string such as "out/" gives an empty piece, which every name would contain.
    name_pieces = {os.path.basename(string) for string in strings} - {""}
    return _entries_containing(name_pieces, parent_folders - already_listed)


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


def _entries_containing(name_pieces: set[str], folders: set[str]) -> list[str]:
    """List the paths in these folders whose names contain any of these pieces."""
    paths = []
    for folder in folders:
        for path in visible_entries(folder):
            if any(piece in os.path.basename(path) for piece in name_pieces):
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
