"""The devices that do all the work over the rows, and the choice between the GPU and the CPU."""

from dataclasses import dataclass

from joblib import cpu_count

from feat.backends.cuda.device import CudaDevice
from feat.backends.cuda.probe import Unusable, card_name, double_rate
from feat.backends.rows import Device
from feat.errors import MachineError
from feat.threads import Threads

CARD_ROWS = 10_000  # on fewer, the CPU's default search ends before a card's would
SUMMING_ROWS = 200_000  # on more, a fit is mostly float64 sums
CORE_RATE = 8  # a core's float64 multiply-adds in each clock cycle


@dataclass(frozen=True)
class Diagnosis:
    device: str  # "cpu" or "cuda:N"
    name: str
    problem: str | None  # why not the GPU, and what to install


def diagnose(index: int = 0) -> Diagnosis:
    """The device that `device="auto"` would use for a large table."""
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


def device_for(requested: str, rows: int, threads: int, is_wide_search: bool) -> str:
    """Like `choose_device`, but "auto" takes a card only where it should be the quicker."""
    if requested != "auto" or is_wide_search:
        return choose_device(requested)
    if rows < CARD_ROWS or (device := choose_device(requested)) == "cpu":
        return "cpu"
    return "cpu" if rows > SUMMING_ROWS and double_rate(_index(device)) < CORE_RATE * threads else device


def open_device(name: str, threads: Threads) -> Device:
    """A device that `choose_device` gave."""
    if name != "cpu":
        # Asked again, because this may be a worker: a forked one, or one on another machine.
        return CudaDevice(_index(choose_device(name)))

    from feat.backends.cpu.device import CpuDevice  # imports Numba

    return CpuDevice(threads)


def _index(device: str) -> int:
    return int(device.partition(":")[2] or 0)
