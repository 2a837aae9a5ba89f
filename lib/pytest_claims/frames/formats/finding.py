"""Finds the files that a path or a glob means."""

import glob
import os
from pathlib import Path

from pytest_claims.errors import ClaimError


def find_files(pattern: str, folders: list[Path]) -> dict[str, Path]:
    """Find the files of a path or a glob, in the first of these folders that has any.

    Each is given under a short name: its path below the folder that holds them all.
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
    # Parquet's writers make a folder of files for one frame.
    wanted = f"{glob.escape(pattern)}/**/*.parquet" if literal_path.is_dir() else pattern
    names = glob.glob(os.path.expanduser(wanted), root_dir=folder, recursive=True)
    # Spark and Hadoop first write each file under _temporary, and a failed attempt stays there.
    user_wants_temporary_files = "_temporary" in pattern
    if not user_wants_temporary_files:
        names = [name for name in names if "_temporary" not in Path(name).parts]
    paths = [folder / name for name in names]
    return sorted(path for path in paths if path.is_file() and not _is_excel_lock(path))


def _is_excel_lock(path: Path) -> bool:
    """Tell whether this is the file that Excel keeps beside a workbook while it is open."""
    return path.name.startswith("~$")


def _by_short_name(paths: list[Path]) -> dict[str, Path]:
    """Name each file by its path below the deepest folder that holds them all."""
    if len(paths) == 1:
        return {paths[0].name: paths[0]}
    common_folder = os.path.commonpath([path.parent for path in paths])
    return {os.path.relpath(path, common_folder): path for path in paths}
