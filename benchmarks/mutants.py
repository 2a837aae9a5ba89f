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
from pathlib import Path

ROOT = Path(__file__).parent.parent
CONFIGURATION = """
[tool.mutmut]
source_paths = ["src/trainlab"]
pytest_add_cli_args_test_selection = ["tests"]
"""
SURVIVED, UNTESTED = 0, 33  # mutmut's exit codes. Any other means that a test failed or hung.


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
        mutmut = [sys.executable, "-m", "mutmut"]
        subprocess.run([*mutmut, "run"], cwd=folder, env=variables, check=True, stdout=sys.stderr)
        codes = {}
        for file in sorted(folder.glob("mutants/src/trainlab/*.meta")):
            codes |= json.loads(file.read_text())["exit_code_by_key"]
        missed = [mutant for mutant, code in codes.items() if code in (SURVIVED, UNTESTED, None)]
        for mutant in missed:
            shown = subprocess.run([*mutmut, "show", mutant], cwd=folder, capture_output=True)
            lines = shown.stdout.decode().splitlines()
            print(mutant, *(line for line in lines if line[:2] in ("- ", "+ ")), sep="\n")
    caught = len(codes) - len(missed)
    print(f"{caught} of {len(codes)} mutants caught: {caught / len(codes):.1%}")


if __name__ == "__main__":
    main()
