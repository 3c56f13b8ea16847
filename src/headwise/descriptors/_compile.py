"""Decorators for Numba kernels that compile on first use, log that, and are cached on disk."""

import functools
import logging
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

logger = logging.getLogger("headwise.descriptors")

# Fused multiply-add is allowed and reassociation is not, so vector and scalar code round equally.
_JIT_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}
_CACHE_LINE_BYTES = 64
_compile_lock = threading.Lock()


def declare_input(dtype: Any, ndim: int) -> Any:
    """Return the Numba type of a C-contiguous array argument that may be read-only."""
    return numba.types.Array(dtype, ndim, "C", readonly=True)


def declare_output(dtype: Any, ndim: int) -> Any:
    """Return the Numba type of a C-contiguous array argument that the kernel writes."""
    return numba.types.Array(dtype, ndim, "C")


def jit_kernel(*signature: Any) -> Callable[[Callable[..., None]], LazyKernel]:
    """Decorate a function that Python calls with arguments of the types in `signature`."""
    return lambda function: LazyKernel(function, signature)


def jit_subroutine(function: Callable[..., Any], inline: bool = False) -> Callable[..., Any]:
    """Decorate a function that only kernels call.

    Numba invalidates a cached kernel only when the kernel's own file changes. Keep a subroutine in
    the file of its callers, and delete `__pycache__` after editing this file or `_simd.py`.
    """
    options: dict[str, Any] = _JIT_OPTIONS | {"no_cpython_wrapper": True, "forceinline": inline}
    return numba.njit(**options)(function)


jit_inline = functools.partial(jit_subroutine, inline=True)
"""Decorate a subroutine whose SIMD vectors must stay in its caller's registers."""


@register_jitable
def allocate_aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Allocate an uninitialised array of 4- or 8-byte items that starts on a cache line.

    A SIMD vector that straddles two cache lines costs two loads.
    """
    size = 1
    for length in shape:
        size *= length
    buffer = np.empty(size + _CACHE_LINE_BYTES // 4, dtype)
    offset = -np.int64(buffer.ctypes.data) % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[offset : offset + size].reshape(shape)


class LazyKernel:
    """A function with one signature that is compiled, or loaded from the cache, at its first call.

    Calls release the GIL.
    """

    def __init__(self, function: Callable[..., None], signature: tuple[Any, ...]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._signature = signature
        self._compiled: Callable[..., None] | None = None

    def __call__(self, *arguments: Any) -> None:
        compiled = self._compiled or self._compile_function()
        compiled(*arguments)

    def _compile_function(self) -> Callable[..., None]:
        with _compile_lock:
            if self._compiled is None:
                use_cache = _is_cache_writable(self._function)
                compiler = numba.njit(self._signature, cache=use_cache, nogil=True, **_JIT_OPTIONS)
                listener = _CompilationListener(self._function, use_cache)
                with event.install_listener("numba:compile", listener):
                    self._compiled = compiler(self._function)
            return self._compiled


def _is_cache_writable(function: Callable[..., None]) -> bool:
    # Numba tries the source directory, then the user's cache directory, and only then raises.
    try:
        numba.njit(cache=True)(function)
    except RuntimeError:
        return False
    return True


class _CompilationListener(event.Listener):
    """Logs the compilation of one function. Loading it from the cache emits no event."""

    def __init__(self, function: Callable[..., None], use_cache: bool) -> None:
        self._function = function
        self._use_cache = use_cache

    def on_start(self, event: event.Event) -> None:
        if event.data["dispatcher"].py_func is self._function:
            _log_compilation_once(self._use_cache)

    def on_end(self, event: event.Event) -> None:
        pass


@functools.cache
def _log_compilation_once(use_cache: bool) -> None:
    if use_cache:
        detail = "Later runs load the result from Numba's cache."
    else:
        detail = "No cache directory is writable, so every run compiles: set NUMBA_CACHE_DIR."
    logger.warning("Compiling the descriptor for this CPU, which takes a few seconds. %s", detail)
