"""Evaluators that fit and tune whole populations, and the choice between the GPU and the CPU."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from feat.backends.cpu.arrays import CpuArrays
from feat.backends.evaluator import ArrayKernels, Evaluator
from feat.errors import InputError

if TYPE_CHECKING:
    from feat.backends.threads import Threads


@dataclass(frozen=True)
class Diagnosis:
    device: str  # "cpu" or "cuda:N"
    name: str
    problem: str | None  # why not the GPU, and what to install


def diagnose(index: int = 0) -> Diagnosis:
    """The device that `device="auto"` would use."""
    return Diagnosis("cpu", f"{os.cpu_count()} cores", "This build has no CUDA backend.")


def choose_device(requested: str) -> str:
    """Resolves "auto", "cpu", "cuda" or "cuda:N" to a device that works."""
    if requested == "cpu":
        return requested
    found = diagnose(int(requested.partition(":")[2] or 0))
    if found.problem and requested != "auto":
        raise InputError(f"device={requested!r} cannot be used. {found.problem}")
    return found.device


def array_kernels(device: str) -> ArrayKernels:
    choose_device(device)
    return CpuArrays()


def open_evaluator(device: str, columns: np.ndarray, threads: "Threads") -> Evaluator:
    """An evaluator that holds `columns`, on a device that `choose_device` gave."""
    from feat.backends.cpu.evaluator import CpuEvaluator

    return CpuEvaluator(columns, threads)
