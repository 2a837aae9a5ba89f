"""Finds the files that a path or a glob means."""

import glob
import os
from pathlib import Path

from pytest_claims.errors import ClaimError


def find_files(pattern: str, folders: list[Path]) -> dict[str, Path]:
    """Find the files of a path or a glob, in the first of these folders that has any.

    The result maps a short name to each path. That name is the path below the folder that holds
    all the files: "out/*/log.csv" gives names such as "seed1/log.csv".
    """
    for folder in folders:
        paths = _matching_files(pattern, folder)
        if paths:
            return _by_short_name(paths)
    searched = " or ".join(map(str, dict.fromkeys(folders)))
    raise ClaimError(f"No file matches {pattern!r} in {searched}.")


def _matching_files(pattern: str, folder: Path) -> list[Path]:
    """List the data files that a path or a glob means in this folder, sorted by their paths.

    A path to a folder means all the Parquet files below it. A glob or a folder leaves out the
    temporary files of Spark, Hadoop and Excel.
    """
    literal_path = folder / os.path.expanduser(pattern)
    if literal_path.is_file():
        return [literal_path]
    names = glob.glob(_as_glob(pattern, literal_path), root_dir=folder, recursive=True)
    paths = [folder / name for name in names if not _is_temporary(Path(name), pattern)]
    return sorted(path for path in paths if path.is_file())


def _as_glob(pattern: str, literal_path: Path) -> str:
    """Give the glob to search with: the user's pattern, or "out/**/*.parquet" for a folder "out".

    `literal_path` is where the pattern leads if it is read as a plain path, without wildcards.
    """
    if literal_path.is_dir():
        pattern = f"{glob.escape(pattern)}/**/*.parquet"
    return os.path.expanduser(pattern)


def _is_temporary(path: Path, pattern: str) -> bool:
    """Tell whether a file that matches the user's pattern is a leftover of Excel or of Spark."""
    is_lock_of_an_open_workbook = path.name.startswith("~$")
    # Spark and Hadoop first write each file under _temporary, and a failed attempt stays there.
    is_unfinished = "_temporary" in path.parts and "_temporary" not in pattern
    return is_lock_of_an_open_workbook or is_unfinished


def _by_short_name(paths: list[Path]) -> dict[str, Path]:
    """Name each file by its path below the deepest folder that holds them all."""
    if len(paths) == 1:
        return {paths[0].name: paths[0]}
    common_folder = os.path.commonpath([path.parent for path in paths])
    return {os.path.relpath(path, common_folder): path for path in paths}
