"""A hook of MkDocs that puts the docstrings into the API's reference.

docs/reference/api.md has a comment such as `<!-- docstring: trial -->` under each heading. GitHub
shows nothing there. For the site, this replaces the comment with an instruction to mkdocstrings.
"""

import inspect
import json
import re
import textwrap

import pytest_claims

COMMENT = re.compile(r"<!-- docstring: (\w+) -->")


def on_page_markdown(markdown, *, page, config, files):
    if page.file.src_uri != "reference/api.md":
        return markdown
    return COMMENT.sub(lambda found: signature_of(found[1]) + instruction_for(found[1]), markdown)


def signature_of(name):
    """Write a block of code with the name's signature, or nothing if users don't call it."""
    public = getattr(pytest_claims, name)
    if not inspect.isfunction(public) and public is not pytest_claims.Session:
        return ""
    parameters = inspect.signature(public).parameters.values()
    untyped = [each.replace(annotation=inspect.Parameter.empty) for each in parameters]
    lines = textwrap.fill(f"{name}{inspect.Signature(untyped)}", 90, subsequent_indent="    ")
    return f"```python\n{lines}\n```\n\n"


def instruction_for(name):
    """Write the instruction that shows this public name, and its methods if it is a class."""
    public = getattr(pytest_claims, name)
    members = []
    if inspect.isclass(public):
        members = documented_members(public)
    elif not inspect.isfunction(public):
        public = type(public)  # `SEED` and `FOLDER` have the docstrings of their classes
    options = {"heading_level": 4, "members": members, "inherited_members": members}
    # mkdocstrings reads the source, so it needs the module that defines the object.
    return f"::: {public.__module__}.{public.__name__}\n    options: {json.dumps(options)}\n"


def documented_members(cls):
    """List the methods and properties that are meant for users, which are those with an example.

    Of the operators, only `[]` is listed. The docstring of `Quantity` describes the others.
    """
    names = []
    for name, member in vars(cls).items():
        is_public = not name.startswith("_") or name == "__getitem__"
        is_code = inspect.isfunction(member) or isinstance(member, property)
        if is_public and is_code and ">>> " in (inspect.getdoc(member) or ""):
            names.append(name)
    return names
