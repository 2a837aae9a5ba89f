"""Rules that hold for every message of the plugin."""

import ast
import re

from harness import ROOT

# These verbs as advice. "Was removed" reports something, and "os.remove" is a name.
ADVICE_TO_DELETE = re.compile(
    r"(?<![\w.])(delet(e|ing)|remov(e|ing)|eras(e|ing)|wip(e|ing)|rm|get rid of)\s", re.IGNORECASE
)
# A message may say what some code tried to do, or what it may not do.
NO_ADVICE = re.compile(r"\b(would|not|never|tried to|tries to|about to) $")


def strings_in(file):
    """Yield each string in a module's code, leaving out docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        is_string = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_string and node not in docstrings:
            yield node.value


def advises_deleting(text):
    verbs = ADVICE_TO_DELETE.finditer(text)
    return any(not NO_ADVICE.search(text[: verb.start()]) for verb in verbs)


def test_no_message_advises_deleting_anything():
    assert advises_deleting("Write to FOLDER, and delete this one.")
    found = [
        f"{file.name}: {text}"
        for file in (ROOT / "lib").rglob("*.py")
        for text in strings_in(file)
        if advises_deleting(text)
    ]
    assert found == []
