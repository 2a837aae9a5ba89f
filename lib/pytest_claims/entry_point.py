"""The module that pytest loads under the name `claims`, so that `-p no:claims` turns it off.

It only points to the plugin. pytest refuses to register one module under two names, and this way
the plugin keeps its module's name, which a project may also list in its own `pytest_plugins`.
"""

pytest_plugins = ["pytest_claims.plugin"]
