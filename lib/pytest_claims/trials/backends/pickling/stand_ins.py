"""Empty modules that take the place of test files, which are never imported a second time.

A test file's functions and classes are pickled with their code. As they are unpickled, they are put
into the file's *stand-in*, so that code which looks for `test_model.train` still finds it.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType


def stand_ins_for(files: Mapping[str, str | None]) -> dict[str, ModuleType]:
    """Make an empty module for each of these names, with its file if it has one."""
    stand_ins = {name: ModuleType(name) for name in files}
    for name, file in files.items():
        if file:
            stand_ins[name].__file__ = file
    return stand_ins


@contextmanager
def replaced_modules(stand_ins: Mapping[str, ModuleType]) -> Iterator[None]:
    """Put each stand-in into `sys.modules`, under its name, during a `with` block.

    In the claim's process, the real test modules are put back afterwards. A new interpreter has
    none to put back. There the stand-ins stay for good, which keeps the test files from being
    imported.
    """
    real_modules = {name: sys.modules[name] for name in stand_ins if name in sys.modules}
    sys.modules.update(stand_ins)
    try:
        yield
    finally:
        sys.modules.update(real_modules)
