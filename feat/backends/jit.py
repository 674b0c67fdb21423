"""Numba compilation for the hot loops, cached on disk.

Compiled code allocates nothing and counts no references (`_nrt=False`): threads that share an array
would otherwise fight over its counter. Callers pass in the scratch space.
"""

import hashlib
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numba
from joblib import cpu_count
from numba.core import cgutils, event
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from feat.backends.cache import cache_folder

_njit: Any = partial(cast(Any, numba.njit), error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
_lock = threading.Lock()
_seconds_compiling = 0.0
# Numba compiles one function at a time, so a second process takes this module, which is half of the work.
APART = "feat.evolution.variation"
_second_process: list[subprocess.Popen[bytes]] = []


def seconds_compiling() -> float:
    """The time this process has spent compiling, which `max_time` leaves out."""
    return _seconds_compiling


def count_compiling(seconds: float) -> None:
    global _seconds_compiling
    _seconds_compiling += seconds


def inner(function: Callable[..., Any]) -> Any:
    """Compiles a function that only compiled code calls."""
    return _njit(no_cpython_wrapper=True)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Like `inner`, for a function on `Lanes`, which must stay in registers."""
    return _njit(no_cpython_wrapper=True, forceinline=True)(function)


def instruction(definition: Callable[..., Any]) -> Any:
    """Gives compiled code a function that is written in LLVM instructions."""
    return intrinsic(definition)


@instruction
def copy_items(context: Any, target: Any, source: Any, count: Any) -> Any:
    """`target[:count] = source[:count]` for contiguous arrays of one type, which may overlap."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to, origin = (context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 1))
        items = context.cast(builder, values[2], signature.args[2], numba.intp)
        size = context.get_abi_sizeof(context.get_data_type(signature.args[0].dtype))
        cgutils.raw_memmove(builder, to.data, origin.data, items, size)
        return context.get_dummy_value()

    alike = target.dtype == source.dtype and target.layout == source.layout == "C"
    return (numba.none(target, source, count), generate) if alike else None


@instruction
def take_ticket(context: Any, counter: Any) -> Any:
    """The next item that no thread has claimed yet."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        return builder.atomic_rmw("add", array.data, context.get_constant(numba.int64, 1), "monotonic")

    return numba.int64(counter), generate


class entry:
    """Compiles a function that Python calls. It runs without the GIL."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            with _lock:
                self._compiled = self._compiled or _load_or_compile(self._function, arguments)
        return self._compiled(*arguments)


def _load_or_compile(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    folder = cache_folder() / "cpu" / _source_hash(function.__module__)
    numbas_own, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)  # type: ignore[attr-defined]
    try:
        compiled = _njit(cache=True, nogil=True)(function)
    finally:
        numba.config.CACHE_DIR = numbas_own  # type: ignore[attr-defined]
    began, waits = time.perf_counter(), function.__module__ == APART and bool(_second_process)
    if waits:
        _second_process.pop().wait()
    with event.install_listener("numba:compile", _Notice(function)):  # a load from the cache is no such event
        compiled.compile(tuple(numba.typeof(argument) for argument in arguments))
    if compiled.stats.cache_misses or waits:
        count_compiling(time.perf_counter() - began)
    return compiled


class _Notice(event.Listener):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._is_apart = function.__module__ == APART

    def on_start(self, _: Any) -> None:
        _announce()
        if not self._is_apart:
            _compile_apart()

    def on_end(self, _: Any) -> None:
        """Numba asks for this method too."""


@cache
def _announce() -> None:
    print("feat is compiling its inner loops. This happens once, in under a minute.", file=sys.stderr)


@cache
def _compile_apart() -> None:
    """If it fails, this process compiles that module too."""
    if cpu_count() > 1:
        command = [sys.executable, "-P", "-c", f"import {APART} as module; module.compile_breeding()"]
        environment = os.environ | {"FEAT_CACHE_DIR": str(cache_folder())}
        with suppress(OSError):
            _second_process.append(
                subprocess.Popen(
                    command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
                )
            )


def _source_hash(module: str) -> str:
    """Of a module and all of ours that it imports: Numba's own check misses a change in another file.

    Each kind of CPU has its own too, since Numba numbers the files in a folder without a lock.
    """
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and name in sys.modules:
            sources[name] = Path(sys.modules[name].__file__ or "").read_text(encoding="utf-8")
            for package, first in re.findall(r"^from (feat\S*) import (\w*)", sources[name], re.MULTILINE):
                waiting += [package, f"{package}.{first}"]
    versions = numba.__version__, cpu_target.target_context.codegen().magic_tuple()
    return hashlib.sha256(repr((sorted(sources.items()), versions)).encode()).hexdigest()[:16]
