"""What pytest loads under the name `claims`, so that `-p no:claims` turns the plugin off.

The plugin itself keeps its module's name, which a project may also list in `pytest_plugins`.
"""

pytest_plugins = ["pytest_claims.plugin"]
