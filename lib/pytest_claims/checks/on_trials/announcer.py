"""Telling the progress display which seed a claim is about to run, and why."""

from collections.abc import Callable

from pytest_claims.checks.question import Question

__tracebackhide__ = True

# Is given a phrase such as "seed #3" and the seed itself. Returns the command line that would
# replay that seed, or None if there is none, as in a script.
Announce = Callable[[str, int], str | None]


class Announcer:
    """Announces the seeds of one claim, and keeps the command that replays the latest.

    Attributes
    ----------
    replay_command
        The command line that replays the latest seed, which an error message offers to the user.
        It is None if there is no such command, or while an error would be no single seed's fault.
    """

    def __init__(self, announce: Announce, block: int) -> None:
        """`announce` comes from pytest or the `Session`, and `block` is the run's seed block."""
        self.replay_command: str | None = None
        self._announce = announce
        self._block = block
        self._noun = "seed"
        self._replay_needs_block = False
        self._seeds_before_support: int | None = None

    def begin_sample(self, question: Question) -> None:
        """Forget the last sample, and note how to name and to replay the seeds of this question."""
        self.replay_command = None
        self._noun = question.noun
        self._seeds_before_support = None
        self._replay_needs_block = _depends_on_seed_block(question)

    def note_seeds_awaited(self, seeds_before_support: int | None) -> None:
        """Note how many seeds in all the check must read, if only their number delays support.

        With 12, later announcements end in "clear so far, waiting for the least number, 12". None
        means that the evidence is not clear, so that they get no such remark.
        """
        self._seeds_before_support = seeds_before_support

    def announce_seed(self, position: int, seed: int) -> None:
        """Announce the seed at this position of the sample, counted from 0."""
        activity = f"{self._noun} #{position + 1}"
        if self._seeds_before_support:
            needed = self._seeds_before_support
            activity += f", clear so far, waiting for the least number, {needed}"
        self._announce_and_keep_replay(activity, seed)

    def announce_repeat(self, seed: int) -> None:
        """Announce a seed that is about to be repeated."""
        self._announce_and_keep_replay("repeating", seed)

    def announce_figure_trial(self, position: int, seed: int) -> None:
        """Announce a trial that runs for a figure.

        `replay_command` is not updated, since a replay runs the trials of checks, and not of
        figures.
        """
        self._announce(f"trial #{position + 1} of a figure", seed)

    def _announce_and_keep_replay(self, activity: str, seed: int) -> None:
        """Announce a seed, and keep the command that replays it in `replay_command`."""
        self.replay_command = self._announce(activity, seed)
        if self.replay_command and self._replay_needs_block:
            self.replay_command += f" --claims-seed={self._block}"


def _depends_on_seed_block(question: Question) -> bool:
    """Tell whether a replay must name the seed block too, as it must for batches and examples."""
    # The block decides which seeds share a batch, and which seed an example gets.
    return any(
        experiment.examples is not None or experiment.batch_size
        for experiment in question.experiments
    )
