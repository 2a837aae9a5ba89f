"""A hook of MkDocs that makes a page of each file outside docs/ that the manual links to.

On GitHub, a link such as `../examples/gate` just works. The site has only docs/, so this adds such
files and folders below `repository/`, and points the links there. The README, the changelog and the
examples thereby become pages, whose own links MkDocs checks too.
"""

import os
import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
ALWAYS_INCLUDED = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "examples"]

# A block of code, in which nothing is a link, or else the target of a relative link.
CODE_OR_LINK = re.compile(
    r"^ *(?P<fence>`{3,}).*?^ *(?P=fence)|(?<=\]\()(?P<path>[\w./-]+)(?=[#)])", re.M | re.S
)
LANGUAGE_OF_SUFFIX = {".py": "python", ".ini": "ini", ".yml": "yaml", ".sh": "sh", ".tex": "latex"}


def on_files(files, *, config):
    waiting = list(ALWAYS_INCLUDED)
    for file in files.documentation_pages():
        markdown = file.content_string
        source = DOCS / file.src_uri
        waiting += outside_targets(markdown, source)
        file.content_string = with_site_links(markdown, source)
    while waiting:
        source = waiting.pop()
        if files.get_file_from_path(page_name(source)) is None:
            markdown = as_markdown(source)
            waiting += outside_targets(markdown, source)
            content = with_site_links(markdown, source)
            files.append(File.generated(config, page_name(source), content=content))
    return files


def page_name(path):
    """Give the name that a file or a folder has in the site, such as "repository/Makefile.md"."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    # MkDocs leaves out whatever begins with a dot, as .github/ does.
    parts = [part.lstrip(".") for part in path.relative_to(ROOT).parts]
    return "/".join(["repository", *parts]).removesuffix(".md") + ".md"


def target_of(link, source):
    """Give the file or folder of this repository that a link in `source` leads to, or None."""
    if link["path"] is None:
        return None
    folder = source if source.is_dir() else source.parent
    target = Path(os.path.normpath(folder / link["path"]))
    if target.exists() and target.is_relative_to(ROOT):
        return target
    return None


def outside_targets(markdown, source):
    targets = [target_of(link, source) for link in CODE_OR_LINK.finditer(markdown)]
    return [target for target in targets if target and not target.is_relative_to(DOCS)]


def with_site_links(markdown, source):
    """Point each link at its page in the site. A broken link stays, for MkDocs to report."""

    def rewrite(link):
        target = target_of(link, source)
        if target is None:
            return link[0]
        return posixpath.relpath(page_name(target), posixpath.dirname(page_name(source)) or ".")

    return CODE_OR_LINK.sub(rewrite, markdown)


def as_markdown(path):
    """Show a README or the changelog as it is, and any other file as code.

    A folder is shown as its README, with a list of its files.
    """
    title = f"# {path.relative_to(ROOT).as_posix()}"
    if path.is_dir():
        readme = path / "README.md"
        introduction = as_markdown(readme) if readme.exists() else title
        links = [f"- [`{entry.name}`]({entry.name})" for entry in entries_of(path)]
        return "\n".join([introduction, "", "## Files", "", *links])
    text = path.read_text(encoding="utf-8")
    if path.name in ("README.md", "CHANGELOG.md"):
        return text
    language = LANGUAGE_OF_SUFFIX.get(path.suffix, "text")
    # Source code would crowd the manual out of the search's results.
    return f"---\nsearch:\n  exclude: true\n---\n{title}\n\n`````{language}\n{text}\n`````"


def entries_of(folder):
    """List a folder without its README, and without what running its code has left there."""
    left_out = ("README.md", "__pycache__", "claims-report")
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    return sorted(entry for entry in entries if entry.name not in left_out)
