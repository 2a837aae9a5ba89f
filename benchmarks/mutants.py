"""How many of mutmut's changes to `trainlab` the tests in tests/trainlab/ notice.

Prints each change that survives. Needs `pip install mutmut`.
"""

import ast
import json
import os
import shutil
import subprocess
import sys
import tempfile
from difflib import ndiff
from pathlib import Path

ROOT = Path(__file__).parent.parent
CONFIGURATION = """
[tool.mutmut]
source_paths = ["src/trainlab"]
pytest_add_cli_args_test_selection = ["tests"]
"""
SURVIVED, UNTESTED = 0, 33  # mutmut's exit codes. Any other means that a test failed or timed out.


def without_decorators(source: str) -> str:
    """mutmut passes over a decorated function, so each decorator becomes a call below it."""
    module, body = ast.parse(source), []
    for node in module.body:
        body.append(node)
        while isinstance(node, ast.FunctionDef) and node.decorator_list:
            decorator = ast.unparse(node.decorator_list.pop())
            body += ast.parse(f"{node.name} = {decorator}({node.name})").body
    return ast.unparse(ast.Module(body, []))


def main() -> None:
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(ROOT / "tests/trainlab", folder / "tests")
        (folder / "src/trainlab").mkdir(parents=True)
        for file in (ROOT / "lib/trainlab").glob("*.py"):
            (folder / "src/trainlab" / file.name).write_text(without_decorators(file.read_text()))
        (folder / "pyproject.toml").write_text(CONFIGURATION)
        command = [sys.executable, "-m", "mutmut", "run"]
        subprocess.run(command, cwd=folder, env=variables, check=True, stdout=sys.stderr)
        report(folder / "mutants/src/trainlab")


def report(folder: Path) -> None:
    total = missed = 0
    for file in sorted(folder.glob("*.py")):
        codes = json.loads(file.with_suffix(".py.meta").read_text())["exit_code_by_key"]
        functions = {getattr(node, "name", ""): node for node in ast.parse(file.read_text()).body}
        total += len(codes)
        for mutant in (name for name, code in codes.items() if code in (SURVIVED, UNTESTED, None)):
            missed, name = missed + 1, mutant.rpartition(".")[2]
            pair = name.rpartition("_")[0] + "_orig", name
            old, new = (ast.unparse(functions[n]).replace(n, "f").splitlines() for n in pair)
            print(mutant, *(line for line in ndiff(old, new) if line[0] in "+-"), sep="\n")
    print(f"{total - missed} of {total} mutants caught: {1 - missed / total:.1%}")


if __name__ == "__main__":
    main()
