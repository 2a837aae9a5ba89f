"""A run without pytest, for scripts and notebooks.

A `Session` does what the plugin does under pytest: it gives each claim a `ClaimRun`, and keeps the
record in a `RunRecorder`. A script has no test functions whose ends would end its claims, so all
claims stay open until the session closes, and are judged then.

The session also divides the script into *code sections*. Suppose that a global changes after
`trial` was called, and that the experiment reads this global. Within the same code section, a check
takes that for a mistake and refuses. In a later code section, it takes that for a deliberate patch.
Under pytest each test is a code section. A script has no tests, so the session starts a new code
section when it opens, at each claim, and when it closes.
"""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from types import TracebackType
from typing import Literal, NamedTuple, ParamSpec, Self

from pytest_claims.checks.claim import Claim
from pytest_claims.errors import ClaimError, explain
from pytest_claims.notebook import current_cell
from pytest_claims.record import Citation, ClaimEntry, Record
from pytest_claims.run.citations import look_up_citations
from pytest_claims.run.claim_run import ClaimRun
from pytest_claims.run.recorder import RunRecorder
from pytest_claims.settings import SETTING_TYPES, Settings, new_settings
from pytest_claims.trials.changes import sections as code_sections
from pytest_claims.trials.engine import Engine

_Path = str | os.PathLike[str]
_Parameters = ParamSpec("_Parameters")

# The files that count as tests, and not as the project's own code. These are pytest's defaults.
_TEST_FILE_PATTERNS = ["test_*.py", "*_test.py"]


def _refusing_unknown_settings(init: Callable[_Parameters, None]) -> Callable[_Parameters, None]:
    """Decorate `Session.__init__`, so that a misspelt keyword raises a helpful ClaimError.

    For `Session(alhpa=0.01)`, the error lists the settings, which Python's TypeError would not.
    The method could do this itself by taking `**keywords`, but type checkers would then accept
    any keyword.
    """

    @functools.wraps(init)
    def check_keywords_and_init(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> None:
        """Call `init`, unless one of the keywords is no setting."""
        unknown = sorted(name for name in kwargs if name not in SETTING_TYPES)
        if unknown:
            raise ClaimError(
                f"Session has no setting {unknown[0]}. Its settings are {', '.join(SETTING_TYPES)}."
            )
        init(*args, **kwargs)

    return check_keywords_and_init


class _UsesOfKey(NamedTuple):
    """Where one `key=` was last used, and the ids of the claims that were made with it there.

    The place is one execution of a notebook's cell, or else the whole script.
    """

    cell_execution: object  # the token from `current_cell`, which is None in a script
    claim_ids: list[str]  # in the order in which the claims were made


class Session:
    """A run of claims without pytest, for a script or a notebook.

    Make each claim with `claim`, and call its verbs as you would on the `claim` fixture. Use the
    session in a `with` block, or call `close` at the end. Until then no claim has a verdict, and
    the reports say that the run is incomplete.

    The parameters are pytest's configuration keys without their `claims_`. None always stands for
    the default. Relative paths start at the working directory, where `.claims_cache/` is made too.

    Parameters
    ----------
    seed : int or "random", default 1
        The seed block, which is the fixed sequence of seeds that the checks read. Another number
        gives fresh seeds. Block 0 is 0, 1, 2 and so on.
    alpha : float, default 0.001
        The chance of a wrong verdict that each check allows, above 0 and below 0.5. A check's own
        `alpha`, `min_seeds` or `max_seeds` overrules the session's.
    min_seeds : int, optional
        The number of seeds that each check reads before any verdict, from 2. By default a mean
        needs 30 to be supported, and may be refuted sooner.
    max_seeds : int, default 128
        The most seeds that each check may read, from 8. A check that is undecided by then is
        inconclusive.
    threads : int, default 1
        The number of threads that each trial may use.
    title : str, optional
        The heading of the reports. By default it names the working directory.
    source : path or list of paths, optional
        The text that the claims cite, as plain text, Markdown, a notebook or LaTeX.
    report : path, optional
        The folder for `report.html`, `report.md` and `report.json`. By default none is written.
    history : path, optional
        A folder to which the run's record is added, to compare runs over time.
    dask : str, optional
        The address of a Dask scheduler, whose workers then run the trials.
    reuse : bool, default False
        Whether to take results from earlier runs, where nothing that they depend on has changed.
    allow_inconclusive : bool, default False
        Whether the run passes even though some claims are inconclusive.
    verify : bool or "strict", default "strict"
        Whether each check runs a seed again in a fresh process, to show that seeds do not affect
        each other. If that extra run fails, "strict" makes the check an error, and True marks it
        as unverified. False skips the extra run.
    data : path or list of paths, optional
        Files and folders that trials may write and share, such as a downloaded data set. A single
        string is split at its spaces, as a shell would split it.
    fork : bool, default True
        Whether trials may run in forks of this process. False starts a new interpreter for each
        experiment, for libraries that do not survive a fork.
    one_at_a_time : bool, default False
        Whether to keep any two trials from running side by side, as when they share one GPU.

    Raises
    ------
    ClaimError
        If a setting is unknown or has a bad value, if the reports can't be written, or if the
        source text or the cluster can't be used.

    Examples
    --------
    >>> from pytest_claims import Session, recorded
    >>> accuracy = recorded([0.91, 0.93, 0.92, 0.94, 0.90, 0.92])
    >>> with Session(alpha=0.01) as session:
    ...     check = session.claim("The model is over 85% accurate.").greater(accuracy, 0.85)
    >>> check.verdict
    'supported'
    >>> session.record.passed
    True
    """

    @_refusing_unknown_settings
    def __init__(
        self,
        *,
        seed: int | Literal["random"] | None = None,
        alpha: float | None = None,
        min_seeds: int | None = None,
        max_seeds: int | None = None,
        threads: int | None = None,
        title: str | None = None,
        source: _Path | Sequence[_Path] | None = None,
        report: _Path | None = None,
        history: _Path | None = None,
        dask: str | None = None,
        reuse: bool | None = None,
        allow_inconclusive: bool | None = None,
        verify: bool | Literal["strict"] | None = None,
        data: _Path | Sequence[_Path] | None = None,
        fork: bool | None = None,
        one_at_a_time: bool | None = None,
    ) -> None:
        _start_new_code_section()  # the script's code before the session ends here
        settings = _read_settings(
            seed=seed,
            alpha=alpha,
            min_seeds=min_seeds,
            max_seeds=max_seeds,
            threads=threads,
            title=title,
            source=source,
            report=report,
            history=history,
            dask=dask,
            reuse=reuse,
            allow_inconclusive=allow_inconclusive,
            verify=verify,
            data=data,
            fork=fork,
            one_at_a_time=one_at_a_time,
        )
        self._recorder = RunRecorder(settings)
        self._engine = Engine(settings, test_patterns=_TEST_FILE_PATTERNS)  # runs the trials
        self._claim_runs: dict[str, ClaimRun] = {}  # by the claim's id
        self._uses_by_key: dict[str, _UsesOfKey] = {}
        self._is_closed = False
        self._write_first_reports_and_prepare()

    def claim(
        self,
        statement: str,
        *,
        key: str = "",
        section: str = "",
        expect_refuted: str | None = None,
        headline: bool = False,
        beyond: str | None = None,
        identity: bool = False,
        setting: str | None = None,
        cites: str | Sequence[str] = (),
    ) -> Claim:
        """Start a new claim, and return the object whose verbs check it.

        Unlike under pytest, a verb returns its check whatever the verdict. A misuse, or an
        exception in an experiment, is still raised.

        Parameters
        ----------
        statement : str
            The sentence that the claim tests, as the reports are to show it.
        key : str, default the statement
            The name that follows the claim from run to run in a history. In a notebook, the claim
            replaces any with this key from an earlier execution of a cell. In a script, or within
            one cell, a repeated key gets a number.
        section : str, optional
            The heading under which the reports list the claim, such as "Ablations".
        expect_refuted : str, optional
            Why the claim is known to be false. It must then make exactly one check. It is listed
            as a finding if that is refuted, and fails the run otherwise.
        headline : bool, default False
            Whether the reports list the claim first.
        beyond : str, optional
            How the claim goes beyond what the source text says. It is then counted apart.
        identity : bool, default False
            Whether the claim is true by arithmetic or by construction. It is then counted apart.
        setting : str, optional
            What the verdict rests on, such as the data and the model. It is shown beside the claim.
        cites : str or list of str, optional
            The words of the source text that the claim tests.

        Returns
        -------
        Claim
            The object whose methods are the verbs, such as `greater` and `measure`.

        Raises
        ------
        ClaimError
            If the session is closed, or if a cited phrase is not in the source text exactly once.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> accuracy = recorded([0.91, 0.93, 0.92, 0.94, 0.90, 0.92])
        >>> with Session() as session:
        ...     claim = session.claim("The model is 99% accurate.", expect_refuted="It gets 92%.")
        ...     print(claim.greater(accuracy, 0.99).verdict)
        refuted
        >>> session.record.passed
        True
        """
        if self._is_closed:
            raise ClaimError("This Session is closed. Start a new one to make further claims.")
        claim_id = self._assign_claim_id(key or statement)
        entry = ClaimEntry(
            id=claim_id,
            key=claim_id,
            statement=statement,
            section=section,
            marks=_mark_names(identity, headline),
            expect_refuted=expect_refuted,
            beyond=beyond,
            setting=setting,
            verdict=None,
            outcome="not run",
        )
        claim_run = self._begin_claim(entry)
        try:
            self._add_citations(entry, cites)
        except ClaimError as error:
            claim_run.note_error(error)  # the claim is an error, even if the script catches this
            raise
        return claim_run.claim

    @property
    def record(self) -> Record:
        """The record of the run, as objects that have the same fields as `report.json`.

        The claims join it only when the session closes.

        Returns
        -------
        Record
            Its `claims` have the verdicts and the checks, and its `run` the facts on the whole
            run. Its `passed` says whether the run is complete and no claim has failed, which is
            what a script should exit on.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> accuracy = recorded([0.91, 0.93, 0.92, 0.94, 0.90, 0.92])
        >>> with Session() as session:
        ...     check = session.claim("The model is 99% accurate.").greater(accuracy, 0.99)
        >>> [(claim.statement, claim.verdict) for claim in session.record.claims]
        [('The model is 99% accurate.', 'refuted')]
        >>> session.record.passed
        False
        """
        return self._recorder.record()

    def close(self, error: BaseException | None = None) -> None:
        """Judge the claims, draw their figures, and write the reports and the history.

        The end of a `with` block calls this. A second call does nothing.

        Parameters
        ----------
        error : BaseException, optional
            The exception that has cut the session short. The run is then recorded as incomplete,
            and no figure that would need further trials is drawn.

        Raises
        ------
        ClaimError
            If the reports or the history can't be written.

        Examples
        --------
        >>> from pytest_claims import Session, recorded
        >>> session = Session()
        >>> accuracy = recorded([0.91, 0.93, 0.92, 0.94, 0.90, 0.92])
        >>> check = session.claim("The model is over 85% accurate.").greater(accuracy, 0.85)
        >>> session.record.run.complete
        False
        >>> session.close()
        >>> session.record.run.complete
        True
        """
        if self._is_closed:
            return
        self._is_closed = True
        _start_new_code_section()  # the last claim's own code ends here
        for claim_run in self._claim_runs.values():
            self._judge_and_record(claim_run, may_run_trials=error is None)
        self._claim_runs.clear()  # they hold the results of their trials, which may be large
        self._engine.close()
        problems = [] if error is None else [f"The session was ended by {explain(error)}"]
        self._recorder.close(problems)
        self._recorder.write()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close(error)

    def _write_first_reports_and_prepare(self) -> None:
        """Write reports that say "incomplete", and then get ready for the first claim.

        Getting ready means marking the store as in use, reading the source text, and trying any
        Dask cluster. The reports come first, so that they replace an earlier run's reports even if
        one of those steps fails.
        """
        try:
            self._recorder.write()
            self._recorder.prepare_for_claims()
        except ClaimError:
            self._recorder.close(problems=[])  # releases the store and any cluster
            raise

    def _begin_claim(self, entry: ClaimEntry) -> ClaimRun:
        """Make and keep the `ClaimRun` of a new claim, whose own code starts here."""
        claim_run = ClaimRun(
            entry, self._engine, _announce_nothing, before_verb=self._refuse_check_if_closed
        )
        self._claim_runs[entry.id] = claim_run
        _start_code_section_of_claim(claim_run)
        return claim_run

    def _assign_claim_id(self, key: str) -> str:
        """Choose the id of a new claim with this key, and drop any claims that it replaces.

        The id is usually the key itself. If a script, or one execution of a notebook's cell, uses a
        key twice, the second claim's id gets a number. But if the key comes from an earlier
        execution of a cell, the new claim replaces the claims that were made with it then.
        """
        cell_execution = current_cell()
        uses = self._uses_by_key.get(key, _UsesOfKey(cell_execution, claim_ids=[]))
        if uses.cell_execution == cell_execution:
            claim_id = self._unused_claim_id(key)
            claim_ids = [*uses.claim_ids, claim_id]
        else:
            self._make_way_for_replacement(uses.claim_ids)
            claim_id = key
            claim_ids = [claim_id]
        self._uses_by_key[key] = _UsesOfKey(cell_execution, claim_ids)
        return claim_id

    def _make_way_for_replacement(self, replaced_ids: list[str]) -> None:
        """Remove the claims that a new claim replaces, except for the first of them.

        The new claim will overwrite the first in `_claim_runs`, and so takes over its position in
        the reports. Removing the first too would move the new claim to the end.
        """
        for claim_id in replaced_ids[1:]:
            del self._claim_runs[claim_id]

    def _unused_claim_id(self, key: str) -> str:
        """Return the key itself if no claim has it as its id, and otherwise the key with a number.

        The number is the new claim's position among all claims, or the next that is free. So if the
        eleventh claim repeats the key "It holds.", its id is "It holds. (11)".
        """
        claim_id = key
        number = len(self._claim_runs) + 1  # the new claim's position
        while claim_id in self._claim_runs:
            claim_id = f"{key} ({number})"
            number += 1
        return claim_id

    def _add_citations(self, entry: ClaimEntry, cites: str | Sequence[str]) -> None:
        """Look up a claim's phrases in the source text, and put the citations into its entry.

        Raise ClaimError if a phrase is blank, is no string, or is not in the text exactly once.
        """
        # Anything but a list or a tuple counts as one phrase, which the look-up then validates.
        phrases = cites if isinstance(cites, list | tuple) else [cites]
        try:
            entry.cites = look_up_citations(phrases, self._recorder.source)
        except BaseException:
            entry.cites = _citations_without_look_up(phrases)  # the reports still show the phrases
            raise

    def _judge_and_record(self, claim_run: ClaimRun, may_run_trials: bool) -> None:
        """Give a claim its verdict, draw its figures, and add the claim to the record.

        Without `may_run_trials`, a figure that would need further trials is left out.
        """
        judgement = claim_run.conclude(may_run_trials=may_run_trials)
        finished_claim = claim_run.as_finished()
        entry = finished_claim.entry  # it has the checks and figures, but no verdict yet
        entry.verdict = judgement.verdict
        entry.outcome = judgement.outcome
        entry.message = None if judgement.reason is None else explain(judgement.reason)
        entry.seconds = sum(check.seconds for check in entry.checks)
        self._recorder.add(finished_claim)

    def _refuse_check_if_closed(self) -> None:
        """Refuse a check or a figure that comes too late. A `ClaimRun` calls this before each."""
        if self._is_closed:
            raise ClaimError(
                "This claim's Session is closed, so no report would hold the check or the figure. "
                "Make it inside the `with` block, or before calling close()."
            )


def _mark_names(is_identity: bool, is_headline: bool) -> list[str]:
    """Return the names of the pytest marks by which the record states these two properties."""
    marks = []
    if is_identity:
        marks.append("claim_identity")
    if is_headline:
        marks.append("headline")
    return marks


def _citations_without_look_up(phrases: Sequence[object]) -> list[Citation]:
    """Return a bare citation for each phrase, passing over any that is blank or no string."""
    return [Citation(phrase) for phrase in phrases if isinstance(phrase, str) and phrase.strip()]


def _start_new_code_section() -> None:
    """End every open code section, and start a new one for the script's code that follows.

    The module's docstring says what code sections are for.
    """
    code_sections.start_next_script_section()  # despite its name, this also starts the new section


def _start_code_section_of_claim(claim_run: ClaimRun) -> None:
    """Make the script's code from here to the next claim count as this claim's own code section."""
    _start_new_code_section()  # the previous claim's code ends here
    claim_run.begin()  # opens the claim's section, for the code that is running now
    code_sections.continue_script_in_claim()  # extends that section to a notebook's later cells


def _announce_nothing(activity: str, seed: int) -> None:
    """Do nothing when a seed is about to run, since a script has no progress display."""


def _read_settings(**keywords: object) -> Settings:
    """Validate the keywords of a Session, and make its settings from them."""
    root = Path.cwd()
    choices = {
        name: SETTING_TYPES[name].read(name, value, base=root) for name, value in keywords.items()
    }
    return new_settings(root, **choices)
