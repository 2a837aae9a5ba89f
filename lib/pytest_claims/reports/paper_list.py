"""The list by which a run knows the files for a paper that an earlier run wrote.

A report is known by a mark in its content: see `ownership.py`. A CSV has no place for a mark, and
the names of a paper's files change with the labels. So these files are listed in `paper-files.txt`,
each with a checksum. A file that is not listed, or that has been edited since, is the user's.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from pytest_claims import atomic
from pytest_claims.digest import sha

LIST_NAME = "paper-files.txt"
_HEADING = "# pytest-claims wrote these files. One that you edit counts as yours."


def users_files_in_the_way(content_by_name: Mapping[str, bytes], folder: Path) -> list[Path]:
    """List the files of the user's that writing these files, and their list, would replace."""
    # A file is ours if its checksum is listed under any name. On Windows and macOS, the file that
    # "loss.pdf" would replace may be listed as "Loss.pdf".
    our_checksums = set(_read_list(folder).values())
    in_the_way = []
    for name, content in content_by_name.items():
        path = folder / name
        # Nothing is lost by replacing a file that is empty, or that has the new content already.
        replaceable = our_checksums | {_checksum(b""), _checksum(content)}
        if os.path.lexists(path) and _checksum_of_file(path) not in replaceable:
            in_the_way.append(path)
    if content_by_name and _has_users_file_in_place_of_list(folder):
        in_the_way.append(folder / LIST_NAME)
    return in_the_way


def _has_users_file_in_place_of_list(folder: Path) -> bool:
    """Tell whether the folder has a "paper-files.txt" that pytest-claims did not write."""
    return os.path.lexists(folder / LIST_NAME) and not _has_our_list(folder)


def write_files(content_by_name: Mapping[str, bytes], folder: Path) -> None:
    """Write these files and add them to the list. Listed files with other names stay as they are.

    The caller has made sure that no file of the user's is in the way.

    A file whose checksum is not on the list would pass for the user's, so the run must never leave
    one, even if it is killed half way. That is why the old files are removed first, the new
    checksums are listed next, and the new files are written last.
    """
    if not content_by_name:
        return
    remove_files(content_by_name.keys(), folder)
    new_checksums = {name: _checksum(content) for name, content in content_by_name.items()}
    _write_list(_read_list(folder) | new_checksums, folder)
    for name, content in content_by_name.items():
        atomic.write(folder / name, content)


def remove_all_files(folder: Path) -> None:
    """Remove each listed file that nobody has edited, and then the list."""
    remove_files(_read_list(folder).keys(), folder)


def remove_files(names: Iterable[str], folder: Path) -> None:
    """Take these names off the list, and remove those of their files that nobody has edited.

    Case is ignored, since "Loss.pdf" and "loss.pdf" are one file on Windows and macOS.
    """
    if not _has_our_list(folder):
        return
    lowered_names = {name.casefold() for name in names}
    listed = _read_list(folder)
    to_remove = {name: listed[name] for name in listed if name.casefold() in lowered_names}
    remaining = {name: listed[name] for name in listed if name not in to_remove}
    _delete_unedited_files(to_remove, folder)
    if remaining:
        _write_list(remaining, folder)
    else:
        (folder / LIST_NAME).unlink()


def _delete_unedited_files(checksum_by_name: Mapping[str, str], folder: Path) -> None:
    """Delete each of these files that still has the checksum with which it was listed."""
    # Going through the folder, and not the list, keeps a damaged list from reaching outside it.
    for path in list(folder.iterdir()):
        if path.name in checksum_by_name and _checksum_of_file(path) == checksum_by_name[path.name]:
            path.unlink()


def _write_list(checksum_by_name: Mapping[str, str], folder: Path) -> None:
    """Write the list, sorted by name so that rerunning one claim does not reorder it."""
    lines = [f"{checksum}  {name}" for name, checksum in sorted(checksum_by_name.items())]
    atomic.write(folder / LIST_NAME, "\n".join([_HEADING, *lines]) + "\n")


def _has_our_list(folder: Path) -> bool:
    path = folder / LIST_NAME
    return path.is_file() and path.read_bytes().startswith(_HEADING.encode())


def _read_list(folder: Path) -> dict[str, str]:
    """Return the checksum of each listed file by its name. Without a list there are none."""
    if not _has_our_list(folder):
        return {}
    text = (folder / LIST_NAME).read_text(encoding="utf-8", errors="replace")
    _heading, *lines = text.splitlines()
    checksum_by_name = {}
    for line in lines:
        checksum, _, name = line.partition("  ")
        checksum_by_name[name] = checksum
    return checksum_by_name


def _checksum_of_file(path: Path) -> str | None:
    """Return the checksum of a file, or None for a folder or a broken link."""
    return _checksum(path.read_bytes()) if path.is_file() else None


def _checksum(content: bytes) -> str:
    """Return a digest of the content that stays the same if git changes its line ends."""
    return sha(content.replace(b"\r\n", b"\n"))
