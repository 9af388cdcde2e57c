"""The two decorators that compile voxlight's loops."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

# Kernels allocate nothing, so they need no reference counts (_nrt), which slow inner loops.
# Of fastmath, the other flags would hide NaN.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}


@cache
def _digest(folder: Path) -> str:
    """Hash what a folder's kernels can draw on: this folder, and helpers in their own and its parent."""
    near = sorted([*folder.glob("*.py"), *folder.parent.glob("*.py")])
    texts = [text for text in map(Path.read_bytes, near) if b"@helper" in text]
    texts += map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))
    return sha256(b"".join(texts)).hexdigest()


class _FolderCache(FunctionCache):
    """Numba's cache watches a kernel's own file. This one also goes stale when a helper's file changes."""

    def _index_key(self, *args: Any) -> Any:
        return (*super()._index_key(*args), _digest(Path(self._py_func.__code__.co_filename).parent))


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep it on disk if any cache folder is writable."""
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        compiled._cache = _FolderCache(function)
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It belongs in their folder, its parent, or this one."""
    return njit(**_HELPER_OPTIONS)(function)
