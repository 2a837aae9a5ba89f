"""Reading a command line for the files that it would erase or overwrite.

The `FileGuard` can't see what another program does, so that program's command line is all there is
to go on. This module knows redirection and the common programs, such as `rm`, `mv` and `cp`. It
does not look inside a script.

Throughout, `folder` is the working directory in which the command would run.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from typing import NamedTuple

_SHELLS = {"sh", "bash", "zsh", "dash"}
# These words may stand before a program's name.
_PREFIXES = {"sudo", "env", "command", "nohup", "exec", "time", "then", "else", "do", "{"}
_ERASING_PROGRAMS = {"rm", "unlink", "shred", "del", "erase", "rd"}
# For each program that downloads, the options that name the file to write.
_OUTPUT_OPTIONS = {"curl": ("-o", "--output"), "wget": ("-O", "--output-document")}
_OVERWRITING_REDIRECTIONS = {">", ">|", "&>"}
_OPERATOR_CHARACTERS = "();<>|&\n"

_ASSIGNMENT = re.compile(r"\w+=")  # as at the start of "DEBUG=1 rm file"
_COMMAND_OPTION = re.compile(r"-[a-z]*c")  # as in "sh -c" or "bash -lc"


def paths_at_risk(command: str | Sequence[str], folder: str) -> Iterator[str]:
    """Yield the files and folders that a shell line, or a list of arguments, would destroy."""
    if isinstance(command, str):
        return _at_risk_from_shell_line(command, folder)
    return _at_risk_from_program(list(command), folder)


def _at_risk_from_shell_line(line: str, folder: str) -> Iterator[str]:
    """Yield the paths that the programs and the redirections of a shell line would destroy.

    For "cd out; rm a > log", these are out/a, and out/log if it exists.
    """
    for command in _split_into_commands(_tokens(line)):
        yield from _at_risk_from_redirections(command, folder)
        words = _program_and_arguments(command, folder)
        folder = _folder_after(words, folder)  # A `cd` affects all the later commands.
        yield from _at_risk_from_program(words, folder)


class _Word(NamedTuple):
    """A word of a command: the program's name, an argument, or the file of a redirection."""

    text: str
    redirection: str | None  # the operator before such a file, such as ">"


def _split_into_commands(tokens: list[str]) -> list[list[_Word]]:
    """Split a line's tokens into commands, at each operator such as ";", "&&" or "|".

    The tokens of "cd out; ls > log" give two commands, with the words "cd", "out" and "ls", "log".
    The ">" is no word of its own, but becomes the `redirection` of "log".
    """
    commands: list[list[_Word]] = [[]]
    redirection = None
    for token in tokens:
        if _is_redirection(token):
            redirection = token  # It belongs to the next word.
        elif _is_operator(token):
            commands.append([])
        else:
            commands[-1].append(_Word(token, redirection))
            redirection = None
    return commands


def _at_risk_from_redirections(command: list[_Word], folder: str) -> Iterator[str]:
    """Yield the existing files that a command's redirections, as in "> log", would overwrite."""
    for word in command:
        if word.redirection in _OVERWRITING_REDIRECTIONS:
            yield from _existing_files(_expanded(word.text, folder), folder)


def _program_and_arguments(command: list[_Word], folder: str) -> list[str]:
    """Return a command's words without its redirections, expanded as a shell would."""
    words = []
    for word in command:
        if word.redirection is None:
            words += _expanded(word.text, folder)
    return words


def _folder_after(words: list[str], folder: str) -> str:
    """Return the working directory after a program has run. Only `cd somewhere` changes it."""
    if len(words) == 2 and words[0] == "cd":
        return os.path.join(folder, words[1])
    return folder


def _tokens(line: str) -> list[str]:
    """Split a shell line into words and operators. A line break counts as an operator."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=_OPERATOR_CHARACTERS)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    if os.name == "nt":
        lexer.escape = ""  # A backslash is part of a path there.
    try:
        return list(lexer)
    except ValueError:  # A quotation is not closed.
        return line.split()


def _is_operator(token: str) -> bool:
    return token != "" and all(character in _OPERATOR_CHARACTERS for character in token)


def _is_redirection(token: str) -> bool:
    return _is_operator(token) and ("<" in token or ">" in token)


def _expanded(word: str, folder: str) -> list[str]:
    """Expand the variables, the `~` and the wildcards of a word, as a shell would."""
    word = os.path.expanduser(os.path.expandvars(word))
    return sorted(glob.glob(word, root_dir=folder)) or [word]


@dataclass(frozen=True)
class _ProgramCall:
    """One program with its arguments, such as `rm -r out`."""

    program: str  # its name, without a folder
    arguments: list[str]
    folder: str

    def has(self, *words: str) -> bool:
        """Say whether any of these words is among the arguments."""
        return any(word in self.arguments for word in words)

    @property
    def paths(self) -> list[str]:
        """The arguments that are not options, each as a path from the working directory."""
        operands = [word for word in self.arguments if word and not word.startswith("-")]
        return [os.path.join(self.folder, word) for word in operands]


def _at_risk_from_program(words: list[str], folder: str) -> Iterator[str]:
    """Yield the paths that one program would destroy. `words` are its name and its arguments."""
    words = list(dropwhile(_precedes_a_program, words))
    if not words:
        return
    program, *arguments = words
    yield from _at_risk_from_call(_ProgramCall(os.path.basename(program), arguments, folder))


def _at_risk_from_call(call: _ProgramCall) -> Iterator[str]:
    """Yield the paths that a call would destroy. A program that is not known here yields none."""
    if call.program in _SHELLS:
        yield from _at_risk_from_sh_c(call)
    elif _erases_its_paths(call):
        yield from call.paths
    elif _overwrites_its_paths(call):
        yield from _existing_files(call.paths, call.folder)
    elif _is_find_that_erases(call):
        yield from _matches_of_find(call)
    elif call.program == "git" and _git_discards_work(call):
        yield call.folder
    elif _moves_or_copies(call):
        yield from _at_risk_from_move_or_copy(call)
    elif call.program in _OUTPUT_OPTIONS:
        yield from _at_risk_from_download(call)


def _at_risk_from_sh_c(call: _ProgramCall) -> Iterator[str]:
    """Yield the paths that the quoted line of a call such as `sh -c "rm file"` would destroy."""
    for option, line in pairwise(call.arguments):
        if _COMMAND_OPTION.fullmatch(option):  # such as "-c"
            yield from _at_risk_from_shell_line(line, call.folder)


def _at_risk_from_download(call: _ProgramCall) -> Iterator[str]:
    """Yield the existing files that a call such as `curl -o file` would overwrite."""
    for option, path in pairwise(call.arguments):
        if option in _OUTPUT_OPTIONS[call.program]:
            yield from _existing_files([path], call.folder)


def _precedes_a_program(word: str) -> bool:
    """Say whether a word is one such as "sudo" or "DEBUG=1", after which the program is named."""
    return word in _PREFIXES or _ASSIGNMENT.match(word) is not None


def _erases_its_paths(call: _ProgramCall) -> bool:
    """Say whether a call removes its paths with their content. An empty folder is no loss."""
    if call.program == "rmdir":  # Only Windows' "rmdir /s" removes a folder that is not empty.
        return call.has("/s", "/S")
    return call.program in _ERASING_PROGRAMS


def _overwrites_its_paths(call: _ProgramCall) -> bool:
    """Say whether a call overwrites every path that it is given, as `tee` and `truncate` do."""
    if call.program == "tee":
        return not call.has("-a", "--append")
    return call.program == "truncate"


def _is_find_that_erases(call: _ProgramCall) -> bool:
    """Say whether a call is `find ... -delete` or `find ... -exec rm`."""
    return call.program == "find" and call.has("-delete", "rm")


def _moves_or_copies(call: _ProgramCall) -> bool:
    """Say whether a call is `mv`, `cp` or `rsync`, with at least a source and a target."""
    return call.program in ("mv", "cp", "rsync") and len(call.paths) > 1


def _git_discards_work(call: _ProgramCall) -> bool:
    """Say whether a call of git is one such as `git clean` or `git reset --hard`."""
    really_cleans = call.has("clean") and not call.has("-n", "--dry-run")
    return really_cleans or call.has("--hard")


def _matches_of_find(call: _ProgramCall) -> list[str]:
    """Return the paths that a call of `find` could match, erring towards too many.

    For `find out -name "*.pt"`, these are the files of that pattern below `out`. For a search that
    has no pattern, several, or a "not" or an "or", the result is the whole folder `out`.
    """
    arguments = call.arguments
    # The first argument is the folder to search, unless it is an option already.
    start_name = "" if arguments[0].startswith("-") else arguments[0]
    start = os.path.join(call.folder, start_name)
    is_by_one_name = arguments.count("-name") == 1 and not call.has("!", "-not", "-o")
    lacks_pattern = arguments[-1] == "-name"
    if lacks_pattern or not is_by_one_name:
        return [start]
    name_pattern = arguments[arguments.index("-name") + 1]
    at_any_depth = os.path.join(glob.escape(start), "**", name_pattern)
    return glob.glob(at_any_depth, recursive=True, include_hidden=True)


def _at_risk_from_move_or_copy(call: _ProgramCall) -> Iterator[str]:
    """Yield the paths that `mv`, `cp` or `rsync` would move away, erase or overwrite."""
    *sources, target = call.paths
    if call.program == "mv":
        yield from sources  # These disappear from where they are.

    # `rsync --delete` erases whatever the sources lack, so the whole target is at risk.
    deletes_extras = call.has("--delete")
    keeps_existing = call.has("-n", "--no-clobber", "--ignore-existing")
    if deletes_extras:
        yield target
    elif not keeps_existing:
        yield from _existing_files(_destinations(sources, target), call.folder)


def _destinations(sources: list[str], target: str) -> Iterator[str]:
    """Yield each path that is written to when these files and folders are copied to `target`.

    If "out" is an existing folder, copying the folder "data" to it yields "out/data", and then a
    path such as "out/data/raw/a.csv" for each file within.
    """
    for source in sources:
        destination = target
        if os.path.isdir(target):
            destination = os.path.join(target, os.path.basename(source))
        yield destination
        for subfolder, _, file_names in os.walk(source):
            for name in file_names:
                yield os.path.join(destination, os.path.relpath(subfolder, source), name)


def _existing_files(paths: Iterable[str], folder: str) -> Iterator[str]:
    """Yield the existing files that writing to these paths would change. Writing follows links."""
    for path in paths:
        real_path = os.path.realpath(os.path.join(folder, path))
        if os.path.isfile(real_path):
            yield real_path
