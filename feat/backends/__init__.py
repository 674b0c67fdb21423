"""Evaluators that fit and tune whole populations, and the choice between the GPU and the CPU."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from joblib import cpu_count

from feat.backends.cpu.arrays import CpuArrays
from feat.backends.cuda.arrays import CudaArrays
from feat.backends.cuda.evaluator import CudaEvaluator
from feat.backends.cuda.probe import Unusable, card_name
from feat.backends.cuda.sums import CudaSums
from feat.backends.evaluator import ArrayKernels, Evaluator
from feat.backends.sums import RowSums
from feat.errors import MachineError

if TYPE_CHECKING:
    from feat.backends.threads import Threads


@dataclass(frozen=True)
class Diagnosis:
    device: str  # "cpu" or "cuda:N"
    name: str
    problem: str | None  # why not the GPU, and what to install


def diagnose(index: int = 0) -> Diagnosis:
    """The device that `device="auto"` would use."""
    try:
        return Diagnosis(f"cuda:{index}", card_name(index), None)
    except Unusable as problem:
        return Diagnosis("cpu", f"{cpu_count()} cores", str(problem))


def choose_device(requested: str) -> str:
    """Resolves "auto", "cpu", "cuda" or "cuda:N" to a device that works."""
    if requested == "cpu":
        return requested
    found = diagnose(_index(requested))
    if found.problem and requested != "auto":
        raise MachineError(f"device={requested!r} cannot be used. {found.problem}")
    return found.device


def array_kernels(device: str) -> ArrayKernels:
    chosen = choose_device(device)
    return CpuArrays() if chosen == "cpu" else CudaArrays(_index(chosen))


def open_evaluator(device: str, columns: np.ndarray, threads: "Threads") -> Evaluator:
    """An evaluator that holds `columns`, on a device that `choose_device` gave."""
    if device != "cpu":
        # Asked again, because this may be a worker: a forked one, or one on another machine.
        return CudaEvaluator(columns, _index(choose_device(device)))

    from feat.backends.cpu.evaluator import CpuEvaluator

    return CpuEvaluator(columns, threads)


def open_sums(device: str, threads: "Threads") -> RowSums:
    """For whole models, on a device that `choose_device` gave."""
    from feat.backends.cpu.sums import CpuSums

    return CpuSums(threads) if device == "cpu" else CudaSums(_index(device), CpuSums(threads))


def _index(device: str) -> int:
    return int(device.partition(":")[2] or 0)
