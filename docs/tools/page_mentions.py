"""A hook of MkDocs that fails the build if code names a page or an anchor that does not exist.

Messages, docstrings and comments name a page by its path, as in docs/reference/api.md#trial.
"""

import logging
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("lib", "claims", "examples", "benchmarks", ".github", "docs/tools")
SUFFIXES = (".py", ".md", ".html", ".js", ".yml", ".sh", ".ini", ".tex")
MENTION = re.compile(r"\bdocs/(?P<page>[\w/-]+\.md)(?:#(?P<anchor>[\w-]+))?")

log = logging.getLogger("mkdocs.hooks.page_mentions")


def on_env(env, *, config, files):
    """MkDocs calls this once all pages are rendered, so their anchors are known."""
    for path in source_files():
        for mention in MENTION.finditer(path.read_text(encoding="utf-8")):
            if not exists(mention, files):
                log.warning(f"{path.relative_to(ROOT)} names {mention[0]}, which does not exist.")


def source_files():
    for folder in FOLDERS:
        for path in sorted((ROOT / folder).rglob("*")):
            if path.suffix in SUFFIXES:
                yield path


def exists(mention, files):
    file = files.get_file_from_path(mention["page"])
    if file is None:
        return False
    return mention["anchor"] is None or mention["anchor"] in file.page.present_anchor_ids
