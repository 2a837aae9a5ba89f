"""Each page of the manual, followed in an empty folder. See "Writing docs" in development.md."""

import os
import re
from importlib.util import find_spec

import matplotlib
import pytest

from harness import ROOT
from manual import PageError, first_missing_part, read_page
from page_follower import Reader

DOCS = ROOT / "docs"
FOLDERS = ("tutorials", "recipes", "reference", "explanations")
PAGES = sorted(page for folder in FOLDERS for page in (DOCS / folder).glob("*.md"))
PAGES.append(ROOT / "README.md")

# Why a block can't run in a test. A page may give no other reason in its comment "not run".
REASONS_NOT_TO_RUN = {
    "it downloads a model",
    "it is a formula",
    "it is a line of a crontab",
    "it needs GitHub Actions",
    "it needs two GPUs",
    "tests/frames/test_recipes.py runs it on what the tool writes",
    "the tests do not install MLflow",
    "these tests are one of the commands, so CI runs them",
}

# Read before a scratch project moves HOME. Without it, each new interpreter lists the fonts again.
FONT_CACHE = matplotlib.get_cachedir()


@pytest.fixture
def follow(project, monkeypatch, tmp_path):
    """Follow the Markdown that it is given, with no configuration but the page's own."""
    (project.path / "tox.ini").unlink()
    folder = project.path / "project"
    folder.mkdir()
    monkeypatch.setenv("MPLCONFIGDIR", FONT_CACHE)
    monkeypatch.setenv("COLUMNS", "120")

    def follow_page(text):
        page = read_page(text)
        require(page.needed_modules)
        Reader(folder, tmp_path).follow(page)

    return follow_page


def require(modules):
    for module in modules:
        if find_spec(module) is None:
            # `make compat` leaves torch out on purpose. CI has every other library.
            is_fault = os.environ.get("CI") and module != "torch"
            stop = pytest.fail if is_fault else pytest.skip
            stop(f"{module} is not installed")


@pytest.mark.forks
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page(follow, page):
    try:
        follow(page.read_text(encoding="utf-8"))
    except PageError as error:
        raise pytest.fail.Exception(f"{page.name}: {error}", pytrace=False) from None


def test_a_block_is_left_out_only_for_a_listed_reason():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert set(re.findall(r"<!--\s*not run:\s*(.*?)\s*-->", manual, re.S)) == REASONS_NOT_TO_RUN


def test_ci_runs_the_commands_of_the_readme():
    first_block = read_page((ROOT / "README.md").read_text(encoding="utf-8")).steps[0]
    commands = [line.partition("#")[0].strip() for line in first_block.content.splitlines()]
    assert commands == ["make claims", "make test"]
    assert set(commands) <= set((ROOT / ".ci/run").read_text().splitlines())


EVERY_CONVENTION = """
Save this as `test_it.py`:

```python
def test_sum():
    assert 1 + 1 == 3
```

```sh
pytest  # fails
```

<!-- digits vary -->
```text
collected 1 item
...
=== 1 failed in 99.9s ===
```

1. Change the sum in `test_it.py`:

   ```diff
    def test_sum():
   -    assert 1 + 1 == 3
   +    assert 1 + 1 == 2
   ```

Add this to `test_it.py`:

```python
def test_more():
    pass
```

```text
2 passed
```

```sh
mkdir notes && cd notes
word=hello
for number in 1 2; do
  echo $word $number >> said.txt
done
pytest-claims --help
```

`said.txt` then contains:

```text
hello 1
hello 2
```

<!-- copied from: Makefile -->
```make
VENV ?= .venv
```

<!-- not run: it needs a cluster -->
```sh
srun pytest
```
"""


def test_a_page_with_every_convention(follow):
    follow(EVERY_CONVENTION)


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```python\nx = 1\n```", "Line 1: this block is neither run nor checked"),
        ("<!-- not run: -->\n```python\nx = 1\n```", "neither run nor checked"),
        ("Text.\n\n    indented = True", "one word for its language"),
        ("```sh\nfalse\ntrue\n```", "`false` exited with 1"),
        ("```sh\ntrue  # fails\n```", "passed"),
        ("```sh\necho 1.5\n```\n```text\n1.6\n```", "Line 4: The output lacks this:\n1.6"),
        ("```sh\necho old\n```\n```sh\necho new\n```\n```text\nold\n```", "The output lacks"),
        ("```text\n...\n```", "shows nothing"),
        ("Save this as `a.py`:\n```python\nx = 1\n```", "No command follows a.py"),
        ("Add this to `a.py`:\n```python\nx = 1\n```", "There is no file a.py"),
        ("Save as `test_a.py`:\n```python\ndef test_a(): 1 / 0\n```", "`pytest` exited with 1"),
        ("Save as `test_a.py`:\n```python\ndef test_a():\n def test_b(): 1\n```", "runs test_b"),
        ("<!-- copied from: Makefile -->\n```make\nabsent:\n```", "Makefile lacks"),
    ],
)
def test_a_faulty_page_fails(follow, page, complaint):
    with pytest.raises(PageError, match=complaint):
        follow(page)


def test_the_parts_of_an_output_come_in_order():
    assert first_missing_part("one ... three", "one\n  two three") is None
    assert first_missing_part("three ... one", "one two three") == "one"
    assert first_missing_part("2.5 more", "-13.75 more", digits_vary=True) is None
    assert first_missing_part("2.5 more", "2.5 less", digits_vary=True) == "2.5 more"
