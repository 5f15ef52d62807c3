"""Telling whether sac/losses.py or sac/networks.py has been edited.

Two things copy those files by hand: the gradients in sac/kernels.py, and the numpy actor that tests
and exports run. Neither copy is used once its original differs from the code that it was made from.
Comments, docstrings and formatting don't count. Whoever changes an original and its copy together
should update the digests here. Unedited files are only read, not imported, so that training does
not wait for torch.
"""

import ast
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

GRADIENTS_AS_COPIED = "a012caa27733"
ACTOR_AS_COPIED = "11238c76a99a"


def _digest(sources: Iterable[str]) -> str:
    tree = ast.parse("".join(sources))
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:12]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


_ORIGINALS = [Path(__file__).with_name(name) for name in ("losses.py", "networks.py")]
GRADIENTS_NOW = _digest(file.read_text("utf-8") for file in _ORIGINALS)


def gradients_edited() -> bool:
    """Whether either file differs from the code that sac/kernels.py copies."""
    return GRADIENTS_NOW != GRADIENTS_AS_COPIED


@functools.cache
def actor_digest() -> str:
    """A name for the code that makes an actor's action."""
    from sac import networks

    code: list[Any] = [networks.mlp, networks.Actor, networks.squashed_sample]
    return _digest(map(inspect.getsource, code))


def actor_edit() -> str | None:
    """The actor's digest if it has been edited, and otherwise None."""
    return actor_digest() if gradients_edited() and actor_digest() != ACTOR_AS_COPIED else None


def torch_actor(
    weights: Mapping[str, np.ndarray], inputs: int, outputs: int, hidden: Sequence[int]
) -> Callable[[np.ndarray], np.ndarray]:
    """The likeliest action of an actor with these weights, by sac/networks.py as it stands."""
    import torch

    from sac import networks

    with torch.random.fork_rng(devices=[]):
        actor = networks.Actor(inputs, outputs, hidden).eval().requires_grad_(False)
    own = {name: part for name, part in weights.items() if name.startswith("actor.")}
    actor.load_state_dict({n.removeprefix("actor."): torch.tensor(p) for n, p in own.items()})

    def act(features: np.ndarray) -> np.ndarray:
        mean, log_std = actor(torch.as_tensor(features).reshape(-1, inputs))
        actions, _ = networks.squashed_sample(mean, log_std, torch.zeros_like(mean))
        return actions.double().numpy().reshape(*features.shape[:-1], outputs)

    return act
