"""Training's progress: a live table by goal on a terminal, and plain lines anywhere else."""

import time
from typing import Any

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table

from meta_agent.evaluation.results import Evaluation
from meta_agent.training.schedule import Schedule

_REFRESH_SECONDS = 0.5
_QUIET_SECONDS = 30.0


def plain_console() -> Console:
    """Prints text as it is: a name that a user typed is never read as markup."""
    return Console(markup=False, highlight=False, emoji=False)


class Display:
    """The table is shown while this is used as a context manager."""

    def __init__(self, started: float | None = None) -> None:
        self._console = plain_console()
        self._live = Live(console=self._console, auto_refresh=False)
        self._started = self._shown_at = time.monotonic() if started is None else started
        self._activity = ""
        self._figures: dict[str, Any] = {}

    def __enter__(self) -> None:
        if self._console.is_interactive:
            self._live.start()

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def progress(self, activity: str, schedule: Schedule) -> None:
        """Called after every job; it shows something only now and then."""
        waited = time.monotonic() - self._shown_at
        if self._live.is_started:
            if activity == self._activity and waited < _REFRESH_SECONDS:
                return
            self._live.update(self._table(activity, schedule), refresh=True)
        elif activity != "evaluating" and (activity != self._activity or waited > _QUIET_SECONDS):
            self.say(self._headline(activity, schedule))
        else:
            return
        self._activity, self._shown_at = activity, time.monotonic()

    def evaluation(self, result: Evaluation, step: int, is_best: bool) -> None:
        self._figures = result.figures()["goals"]
        if not self._live.is_started:
            self._shown_at = time.monotonic()
        steps = f" in {result.steps:g} steps" if result.steps else ""
        self.say(
            f"{self._clock()} step {step:,}: {result.held:.0%} of {result.episodes} held{steps}, "
            f"{result.kitchen}{' (best so far)' if is_best else ''}"
        )

    def _clock(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        return f"[{minutes:2d}:{seconds:02d}]"

    def _headline(self, activity: str, schedule: Schedule) -> str:
        totals = schedule.totals
        counts = f": step {totals.steps:,}, episode {totals.episodes:,}" if totals.steps else ""
        return f"{self._clock()} {activity}{counts}"

    def _table(self, activity: str, schedule: Schedule) -> Table:
        table = Table("goal", box=box.SIMPLE, caption=self._headline(activity, schedule))
        for name in ("demos", "practice", "updates", "evaluation", "steps"):
            table.add_column(name, justify="right")
        for goal, record in schedule.records.items():
            tally = self._figures.get(goal)
            table.add_row(
                goal,
                f"{record.recorded + record.scripted:,}",
                f"{record.steps:,} steps",
                f"{record.imitation_updates + record.updates:,}",
                f"{tally['success']:.0%}" if tally else "-",
                f"{tally['steps']:g}" if tally and tally["steps"] else "-",
            )
        return table
