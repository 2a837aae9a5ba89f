"""Finding the patches that `unittest.mock` and pytest's `monkeypatch` have made in this process.

A fork inherits the claim's patches, but a new interpreter has to be told of each. This package
finds them, and `trials.reimport` makes them again there. Start reading at `active_patches`.

- `active_patches` lists the patches that are in force.
- `site` is the attribute or key that one patch changes.
- `routes` finds a way from a module to a patched object, which another process can follow too.
- `mocks` recognises a mock, and pickles one.
- `temporary_patches` tells whether the patch of a `with` block or a decorator has ended.
"""
