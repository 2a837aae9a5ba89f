"""Reading a command line for the files that it would erase or overwrite.

No audit hook sees what another program does, so its command line is all there is to go on. This
knows the common programs and redirection. It does not look inside a script.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

_SHELLS = {"sh", "bash", "zsh", "dash"}
_PREFIXES = {"sudo", "env", "command", "nohup", "exec", "time", "then", "else", "do", "{"}
_ERASERS = {"rm", "unlink", "shred", "del", "erase", "rd"}
_OUTPUT_OPTIONS = {"curl": ("-o", "--output"), "wget": ("-O", "--output-document")}
_OVERWRITING_REDIRECTIONS = {">", ">|", "&>"}
_PUNCTUATION = "();<>|&\n"


def paths_at_risk(command: str | Sequence[str], folder: str) -> Iterator[str]:
    """Yield the files and folders that a shell line, or a list of arguments, would destroy."""
    if isinstance(command, str):
        return _of_shell_line(command, folder)
    return _of_program(list(command), folder)


def _of_shell_line(line: str, folder: str) -> Iterator[str]:
    words: list[str] = []
    redirection = None
    for token in [*_tokens(line), ";"]:
        is_operator = bool(token) and not token.strip(_PUNCTUATION)
        if is_operator and ("<" in token or ">" in token):
            redirection = token
        elif is_operator:
            if len(words) == 2 and words[0] == "cd":
                folder = os.path.join(folder, words[1])
            yield from _of_program(words, folder)
            words = []
        elif redirection:
            if redirection in _OVERWRITING_REDIRECTIONS:
                yield from _written(_expanded(token, folder), folder)
            redirection = None
        else:
            words += _expanded(token, folder)


def _tokens(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=_PUNCTUATION)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    if os.name == "nt":
        lexer.escape = ""
    try:
        return list(lexer)
    except ValueError:  # a quotation is not closed
        return line.split()


def _expanded(word: str, folder: str) -> list[str]:
    word = os.path.expanduser(os.path.expandvars(word))
    return sorted(glob.glob(word, root_dir=folder)) or [word]


def _of_program(words: list[str], folder: str) -> Iterator[str]:
    while words and (words[0] in _PREFIXES or re.match(r"\w+=", words[0])):
        words = words[1:]
    if not words:
        return
    program, arguments = os.path.basename(words[0]), words[1:]
    options = [word for word in arguments if word.startswith("-")]
    operands = [os.path.join(folder, word) for word in arguments if word and word not in options]

    if program in _SHELLS:
        for option, line in pairwise(arguments):
            if re.fullmatch(r"-[a-z]*c", option):
                yield from _of_shell_line(line, folder)
    elif program in _ERASERS or (program == "rmdir" and "/s" in map(str.lower, arguments)):
        yield from operands
    elif program == "find" and {"-delete", "rm"}.intersection(arguments):
        yield from _found(arguments, folder)
    elif program == "git" and _discards_work(arguments):
        yield folder
    elif program in ("mv", "cp", "rsync") and len(operands) > 1:
        if program == "mv":
            yield from operands[:-1]
        if "--delete" in options:
            yield operands[-1]
        elif not {"-n", "--no-clobber", "--ignore-existing"}.intersection(options):
            yield from _written(_destinations(operands[:-1], operands[-1]), folder)
    elif program == "truncate" or (program == "tee" and not {"-a", "--append"} & set(options)):
        yield from _written(operands, folder)
    elif program in _OUTPUT_OPTIONS:
        for option, path in pairwise(arguments):
            if option in _OUTPUT_OPTIONS[program]:
                yield from _written([path], folder)


def _found(arguments: list[str], folder: str) -> list[str]:
    """Return what `find` would match. Of its tests, only `-name` narrows the answer."""
    start = os.path.join(folder, "" if arguments[0].startswith("-") else arguments[0])
    is_by_one_name = arguments.count("-name") == 1 and not {"!", "-not", "-o"} & set(arguments)
    if not is_by_one_name:
        return [start]
    pattern = arguments[arguments.index("-name") + 1]
    everywhere = os.path.join(glob.escape(start), "**", pattern)
    return glob.glob(everywhere, recursive=True, include_hidden=True)


def _discards_work(git_arguments: list[str]) -> bool:
    is_dry_run = bool({"-n", "--dry-run"}.intersection(git_arguments))
    return ("clean" in git_arguments and not is_dry_run) or "--hard" in git_arguments


def _destinations(sources: list[str], target: str) -> Iterator[str]:
    """Yield where each file arrives when these files and folders are copied to `target`."""
    for source in sources:
        arrival = target
        if os.path.isdir(target):
            arrival = os.path.join(target, os.path.basename(source))
        yield arrival
        for inner, _, names in os.walk(source):
            for name in names:
                yield os.path.join(arrival, os.path.relpath(inner, source), name)


def _written(paths: Iterable[str], folder: str) -> Iterator[str]:
    """Yield the files behind these paths, since writing follows a link."""
    for path in paths:
        real = os.path.realpath(os.path.join(folder, path))
        if os.path.isfile(real):
            yield real
