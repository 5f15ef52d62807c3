"""Compiling with Numba. The result is kept on disk where that works, and is only ever a cache.

Numba's own `cache=True` fails in a read-only install, on a full disk and on a damaged file.
"""

import contextlib
import pickle
import zlib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numba
from numba.core import caching, serialize

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, variant: Hashable = None, **options: Any) -> Function:
    """As `numba.njit`. The `variant` names any globals that the code is compiled for and that may
    differ between machines, which may share one cache."""
    dispatcher = numba.njit(function, nogil=True, **options)
    with contextlib.suppress(RuntimeError):  # there is no folder that can hold a cache
        dispatcher._cache = _Cache(function, variant)
    return dispatcher


class _Checksummed(caching.CompileResultCacheImpl):
    """Zlib notices damage to the machine code, which would otherwise be run."""

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(serialize.dumps(super().reduce(result)), 1)

    def rebuild(self, context: Any, payload: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(payload)))


class _Cache(caching.FunctionCache):
    _impl_class = _Checksummed

    def __init__(self, function: Callable[..., Any], variant: Hashable) -> None:
        super().__init__(function)
        self._variant = variant

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise any kind
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):  # the disk is full, or a damaged index is read-only
            super().save_overload(signature, result)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._variant
