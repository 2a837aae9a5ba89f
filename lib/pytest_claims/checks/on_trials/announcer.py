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
        What to offer the user if an error occurs now, or None if no one seed would be to blame.
    """

    def __init__(self, announce: Announce, block: int) -> None:
        """`announce` comes from pytest or the `Session`, and `block` is the run's seed block."""
        self.replay_command: str | None = None
        self._announce = announce
        self._block = block
        self._noun = "seed"
        self._replay_needs_block = False
        self._seeds_awaited: int | None = None

    def begin_sample(self, question: Question) -> None:
        """Start afresh, since a sample for this question is about to be read."""
        self.replay_command = None
        self._noun = question.noun
        self._seeds_awaited = None
        # The block decides which seeds share a batch, and which seed an example gets.
        self._replay_needs_block = any(
            experiment.examples is not None or experiment.batch_size
            for experiment in question.experiments
        )

    def note_waiting(self, seeds_before_support: int | None) -> None:
        """Note that the check would be supported but for its seeds before support.

        The announcements that follow then name that number. None says that the check is not
        waiting.
        """
        self._seeds_awaited = seeds_before_support

    def announce_seed(self, position: int, seed: int) -> None:
        """Announce the seed at this position of the sample, counted from 0."""
        activity = f"{self._noun} #{position + 1}"
        if self._seeds_awaited:
            activity += f", clear so far, waiting for the least number, {self._seeds_awaited}"
        self._announce_and_keep_replay(activity, seed)

    def announce_repeat(self, seed: int) -> None:
        """Announce a seed that is about to be repeated."""
        self._announce_and_keep_replay("repeating", seed)

    def announce_figure_trial(self, position: int, seed: int) -> None:
        """Announce a trial that runs for a figure. `replay_command` stays as it is."""
        self._announce(f"trial #{position + 1} of a figure", seed)

    def _announce_and_keep_replay(self, activity: str, seed: int) -> None:
        """Announce a seed, and keep the command that replays it in `replay_command`."""
        self.replay_command = self._announce(activity, seed)
        if self.replay_command and self._replay_needs_block:  # that option sets the seed block
            self.replay_command += f" --claims-seed={self._block}"
