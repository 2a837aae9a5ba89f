"""Which package may import what."""

import ast

import pytest

from harness import ROOT


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("pytest_claims", {"trainlab", "claims", "torch", "sklearn", "mnist1d", "_pytest"}),
        ("trainlab", {"pytest", "_pytest", "pytest_claims", "claims"}),
    ],
)
def test_a_package_keeps_to_its_side(package, forbidden):
    files = list((ROOT / "lib" / package).rglob("*.py"))
    assert files
    found = {
        (f.name, name) for f in files for name in imports(f) if name.split(".")[0] in forbidden
    }
    assert not found


def test_the_rules_are_pure():
    allowed = {"math", "bisect", "collections.abc", "dataclasses", "typing", "pytest_claims.seeds"}
    assert set(imports(ROOT / "lib/pytest_claims/stats.py")) - allowed == {"numpy", "numpy.typing"}


def test_running_a_claim_loads_neither_torch_nor_scikit_learn(project):
    project.write("""
        import sys

        def test_it(claim):
            claim.less(trial(normal), 9)
            assert not {"torch", "sklearn", "trainlab", "distributed"} & set(sys.modules)
    """)
    assert project.run().code == 0
