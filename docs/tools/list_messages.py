"""Write docs/reference/messages.md, which lists the opening of every error and note by its topic.

The messages are read from the plugin's source, so that none can be forgotten. `make docs` runs
this, and a test fails while the page is out of date.
"""

import ast
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "lib" / "pytest_claims"
PAGE = ROOT / "docs" / "reference" / "messages.md"

GAP = "…"  # stands for whatever a message fills in

# Prose has at least one of these words, and a list of names has none.
SMALL_WORD = re.compile(
    r"\b(an?|the|this|it|its|is|are|has|have|needs|takes|must|can't|no|not|to|of|in|on|as|for)\b",
    re.IGNORECASE,
)
# The signs of a regular expression, of a program, and of the parts of a docstring.
NO_PROSE = re.compile(r"\(\?|\\w|\w\|\w|^import |__import__|---|>>>")

INTRODUCTION = f"""\
# All messages

<!-- docs/tools/list_messages.py writes this page. Run `make docs` to renew it. -->

This page lists the first sentence of every error and note that pytest-claims can give. Search it
for a few words of your message, and follow the link above them. The sign {GAP} stands for a name or
a number of yours. Some messages are put together from several lines of this list.

The whole message says what to do. [Errors](errors.md) explains the most common ones at length.
"""


class Topic(NamedTuple):
    """A section of the page."""

    heading: str
    page: str  # the one to read, relative to docs/
    modules: str  # the beginnings of their paths in the package, with spaces between them


# A module belongs to the topic that has the longest beginning of its path.
TOPICS = [
    Topic("Verbs, margins and budgets", "recipes/margins-and-budgets.md", "checks/ rules/ errors"),
    Topic("Quantities and their values", "reference/api.md#quantity", "quantities/ units"),
    Topic("Experiments and their results", "reference/api.md#trial", "trials/experiments/"),
    Topic("Commands", "recipes/training-script.md", "trials/experiments/command"),
    Topic("Examples", "recipes/test-set.md", "trials/experiments/examples"),
    Topic("State and the repeat", "explanations/trials.md", "trials/ checks/on_trials/"),
    Topic(
        "Sharing and reuse",
        "explanations/sharing-and-reuse.md",
        "trials/cache/ trials/scheduling/ trials/fingerprints/",
    ),
    Topic(
        "Forks and new interpreters",
        "explanations/trials.md",
        "trials/backends/ trials/patches/ trials/reimport/",
    ),
    Topic("Dask", "recipes/dask.md", "trials/backends/dask/"),
    Topic("Git revisions", "recipes/gate-a-pull-request.md", "trials/revisions/"),
    Topic("Reading recorded files", "reference/recorded-files.md", "frames/formats/"),
    Topic("Recorded runs", "recipes/recorded-runs.md", "frames/ quantities/recorded"),
    Topic("Logs", "recipes/logs.md", "frames/logs/"),
    Topic(
        "Groups, folds, metrics and tasks",
        "explanations/observations.md",
        "checks/on_rows/ frames/groups/ quantities/summaries",
    ),
    Topic("Tuning", "recipes/tuning.md", "checks/tuning/ quantities/best_of"),
    Topic("Tables", "recipes/tables.md", "checks/results_table"),
    Topic("Curves", "recipes/curves.md", "checks/curves/"),
    Topic("Figures", "recipes/figures.md", "checks/figure run/claim_figures drawing"),
    Topic(
        "Texts and markers",
        "reference/texts.md",
        "texts/ run/citations reports/fill reports/marker reports/curve_markers",
    ),
    Topic("Marks and outcomes", "reference/marks-and-outcomes.md", "plugin/ run/"),
    Topic("Sessions", "recipes/scripts-and-notebooks.md", "session notebook __init__"),
    Topic("Options", "reference/options.md", "settings seeds plugin/options"),
    Topic("Reports and records", "reference/reports.md", "reports/ record/ history/ cli atomic"),
]

# Most sentences of these modules are help or the text of a report. Only their errors are listed.
MODULES_WITH_OTHER_PROSE = (
    "cli",
    "history/",
    "plugin/__init__",
    "plugin/options",
    "plugin/terminal",
    "quantities/operators",
    "reports/",
)
# These lie among those, but their sentences are all errors or parts of errors.
MODULES_THAT_WRITE_FILES = ("reports/files", "reports/fill", "reports/marker", "reports/curve_mark")


def page_text():
    openings = {topic: set() for topic in TOPICS}
    for path in sorted(PACKAGE.rglob("*.py")):
        module = path.relative_to(PACKAGE).as_posix()
        for message in messages_in(path):
            openings[topic_of(module)].add(first_sentence(message))
    sections = [section(topic, openings[topic]) for topic in TOPICS]
    return "\n".join([INTRODUCTION, *sections])


def topic_of(module):
    topic_by_beginning = {start: topic for topic in TOPICS for start in topic.modules.split()}
    beginnings = [start for start in topic_by_beginning if module.startswith(start)]
    if not beginnings:
        raise LookupError(f"{module} has messages. Add it to one of the TOPICS in {__file__}.")
    return topic_by_beginning[max(beginnings, key=len)]


def section(topic, openings):
    path = ROOT / "docs" / topic.page.partition("#")[0]
    in_order = sorted(openings, key=lambda opening: (opening.lstrip(f"{GAP} ").lower(), opening))
    lines = [
        f"## {topic.heading}",
        "",
        f"See [{path.stem.replace('-', ' ')}](../{topic.page}).",
        "",
    ]
    lines += [f"- {as_markdown(opening)}" for opening in in_order]
    return "\n".join(lines) + "\n"


def as_markdown(text):
    """Escape the text, so that it shows as it is both on GitHub and in the site."""
    without_html = text.replace("&", "&amp;").replace("<", "&lt;").replace("$", "&#36;")
    return re.sub(r"([\\`*\[\]]|(?<!\w)_)", r"\\\1", without_html)


def messages_in(path):
    """List a module's errors, and its other sentences, which are notes or parts of errors."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    lists_prose = is_all_prose_listed(path.relative_to(PACKAGE).as_posix())
    raised = raised_strings(tree)
    messages = []
    for node in whole_strings(tree):
        text = text_of(node)
        is_note = lists_prose and is_prose(text)
        if (node in raised or is_note) and count_words(text) >= 2:
            messages.append(text)
    return messages


def is_all_prose_listed(module):
    if module.startswith(MODULES_THAT_WRITE_FILES):
        return True
    return not module.startswith(MODULES_WITH_OTHER_PROSE)


def raised_strings(tree):
    """Find the first argument of each exception that is raised, and each value of `message`."""
    nodes = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            nodes.update(node.exc.args[:1])
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "message":
            nodes.add(node.value)
    return nodes


def whole_strings(tree):
    """List the strings of a module, without its docstrings and the pieces of its f-strings."""
    nodes = list(ast.walk(tree))
    f_strings = [node for node in nodes if isinstance(node, ast.JoinedStr)]
    left_out = {piece for f_string in f_strings for piece in f_string.values}
    left_out |= {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = [node for node in nodes if isinstance(node, ast.Constant)]
    plain_strings = [node for node in constants if isinstance(node.value, str)]
    return [node for node in f_strings + plain_strings if node not in left_out]


def text_of(node):
    """Give a string on one line, with a gap for each field of an f-string."""
    pieces = node.values if isinstance(node, ast.JoinedStr) else [node]
    text = "".join(piece.value if isinstance(piece, ast.Constant) else GAP for piece in pieces)
    return " ".join(re.sub(f"{GAP}+", GAP, text).split())


def is_prose(text):
    """Tell words for the user from a pattern, a query, a program or a list of names."""
    is_long_enough = count_words(text) >= 5
    return is_long_enough and bool(SMALL_WORD.search(text)) and not NO_PROSE.search(text)


def count_words(text):
    return len(re.findall(r"[A-Za-z']+", text))


def first_sentence(message):
    """Cut a message after its first sentence, or after the second if the first is mostly gaps."""
    sentences = re.split(rf"(?<=[^.]\.) (?=[A-Z{GAP}])", message)
    if count_words(sentences[0]) < 3:
        return " ".join(sentences[:2])
    return sentences[0]


if __name__ == "__main__":
    PAGE.write_text(page_text(), encoding="utf-8")
