"""Taking back the settings that made a run fail, so that resuming does not inherit them."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from brigade_errors import DivergedError, argument
from checkpoints.run import Run
from meta_agent.config.values import configure, flatten
from meta_agent.viewing.console import say

_CAN_DIVERGE = (
    *("lr", "tau", "gamma", "alpha", "target_entropy", "imitation_weight", "offline_imitation"),
    *("reward_scale", "failure_penalty", "state_noise", "action_noise"),
)
_TAKE_MEMORY = ("batch_size", "buffer_size", "workers")


@contextlib.contextmanager
def withdrawing(run: Run, *fallbacks: Mapping[str, Any]) -> Iterator[None]:
    """If training diverges or runs out of memory, the settings that can cause that go back to the
    first of these fallbacks in which they differ, or else to the defaults."""
    try:
        yield
    except (DivergedError, MemoryError) as error:
        failed, suspects = (
            run.settings(),
            _TAKE_MEMORY if isinstance(error, MemoryError) else _CAN_DIVERGE,
        )
        for values in (flatten(configure(fallback)) for fallback in (*fallbacks, {})):
            if changes := {name: values[name] for name in suspects if values[name] != failed[name]}:
                run.describe(failed | changes, run.goal_table())
                now = ", ".join(
                    argument(name, str(v) if v is None else v) for name, v in changes.items()
                )
                say(f"So that resuming need not fail again, the run's settings now have {now}.")
                break
        raise
