"""Numba's disk cache, made quicker to load, and safe against damage and a full disk."""

import contextlib
import pickle
import zlib
from typing import Any

from numba.core import caching, serialize


class _Checksummed(caching.CompileResultCacheImpl):
    """A flipped bit in machine code would run, and give wrong results."""

    def reduce(self, result: Any) -> tuple[int, bytes]:
        data = serialize.dumps(super().reduce(result))
        return zlib.crc32(data), data

    def rebuild(self, context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, data = payload
        return (
            super().rebuild(context, pickle.loads(data)) if zlib.crc32(data) == checksum else None
        )


class Cache(caching.FunctionCache):
    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import its whole compiler, for 0.2 s. Our kernels need none of it."""
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or an index that could not be mended
            super().save_overload(signature, result)
