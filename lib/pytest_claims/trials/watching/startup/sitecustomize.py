"""Starts the audit hook in each Python program that a trial runs.

Python imports a module of this name as it starts. That may be any Python, even 2.7, so this file
uses no newer syntax. One that has no audit hooks runs unwatched, as a shell script does.
"""

import os
import sys


def _start():  # type: () -> None
    """Run the environment's own `sitecustomize`, if it has one, and then start the hook.

    Python imports only the first `sitecustomize` on its path, which is now this file. So this file
    has to step aside and import the other one itself.
    """
    # First import the hook. It lies in this folder, which is about to leave `sys.path`.
    has_audit_hooks = hasattr(sys, "addaudithook")
    hook = __import__("pytest_claims_hook") if has_audit_hooks else None

    # Then hide this folder and this module, and import the name `sitecustomize` again. That finds
    # the one that Python would have run without this file.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:  # there is no other, and the running import expects to find a module
        sys.modules["sitecustomize"] = this_module

    if hook:
        hook.join_the_trial()


if __name__ == "sitecustomize":
    _start()
