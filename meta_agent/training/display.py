"""Training's progress: a live table by goal on a terminal, and plain lines anywhere else."""

import time

from rich import box
from rich.live import Live
from rich.table import Table

from meta_agent.training.callbacks import Callback, Training
from meta_agent.viewing.console import plain_console

_REFRESH_SECONDS = 0.5
_QUIET_SECONDS = 30.0


class Display(Callback):
    """Shows something when the activity changes, and otherwise only now and then."""

    def on_start(self, training: Training) -> None:
        self._live = Live(console=plain_console(), auto_refresh=False)
        self._activity, self._shown_at = "", time.monotonic()
        if self._live.console.is_interactive:
            self._live.start()

    def on_job(self, training: Training) -> None:
        patience = _REFRESH_SECONDS if self._live.is_started else _QUIET_SECONDS
        if training.activity == self._activity and time.monotonic() - self._shown_at < patience:
            return
        if self._live.is_started:
            self._live.update(_table(training), refresh=True)
        else:
            training.say(_headline(training))
        self._activity, self._shown_at = training.activity, time.monotonic()

    def on_evaluation(self, training: Training) -> None:
        assert training.score
        best = " (best so far)" if training.is_best else ""
        weights = training.state.evaluated_weights
        training.say(f"{_clock(training)} {training.score.summary}, weights {weights}{best}")
        self._shown_at = time.monotonic()

    def on_end(self, training: Training) -> None:
        if self._live.is_started:
            self._live.update(_table(training))
            self._live.stop()


def _clock(training: Training) -> str:
    minutes, seconds = divmod(int(time.monotonic() - training.started), 60)
    return f"[{minutes:2d}:{seconds:02d}]"


def _headline(training: Training) -> str:
    counts = f": step {training.steps:,}, episode {training.episodes:,}" if training.steps else ""
    return f"{_clock(training)} {training.activity}{counts}"


def _table(training: Training) -> Table:
    table = Table("goal", box=box.SIMPLE, caption=_headline(training))
    for name in ("demos", "practice", "updates", "evaluation", "steps"):
        table.add_column(name, justify="right")
    tallies = training.evaluation.figures()["goals"] if training.evaluation else {}
    for goal, done in training.state.progress.goals.items():
        tally = tallies.get(goal)
        table.add_row(
            goal,
            f"{done.recorded + done.scripted:,}",
            f"{done.steps:,} steps",
            f"{done.imitation_updates + done.updates:,}",
            f"{tally['success']:.0%}" if tally else "-",
            f"{tally['steps']:g}" if tally and tally["steps"] else "-",
        )
    return table
