"""Finds the state that a search goes on from, and keeps its state for the next one."""

import hashlib
import math
import time
import warnings
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from feat.atomic import replacing
from feat.data.inputs import View
from feat.data.training import Training
from feat.errors import InputError
from feat.runs.checkpoint_file import LegacyState, Snapshot, dump, load
from feat.runs.islands import PopulationLost
from feat.search.rules import Rules
from feat.search.state import SearchState
from feat.settings import Resume, Settings

SUFFIX = ".ckpt"
SHARE = 0.01  # the share of the run's time that writing may take
SHORTEST_PAUSE = 2.0  # seconds between writes
ABANDONED = 3600  # seconds after which a partial file is taken for a killed writer's

# These only stop the search, act after it, or say where it runs, so they may change when it is resumed.
NOT_STEERING = frozenset(
    {"gens", "max_stall", "max_time", "callback", "ml", "clip", "balanced", "bands"}
    | {"device", "threads", "cluster", "checkpoint", "memory", "required_as_given"}
)
# A checkpoint's name is a hash of these, and of any other setting that is not at its default. So adding a
# setting to feat does not rename older checkpoints.
ALWAYS_NAMED = frozenset(
    {"seed", "loss", "quantile", "functions", "templates", "starting_features", "max_dim", "max_depth"}
    | {"max_size", "parsimony", "pop_size", "sel", "cross_rate", "batch_size", "islands"}
)


class Checkpointer:
    """Saves and restores the state of one search. `training` is the rows that the search sees."""

    def __init__(self, training: Training, settings: Settings, rules: Rules, device: str) -> None:
        self._folder, self._memory, self._rules = settings.checkpoint, settings.memory, rules
        self._data, self._inputs = _digest_rows(training), len(training.inputs)
        settings = replace(settings, required_features=settings.required_as_given)
        steering = [
            field.name
            for field in fields(settings)
            if field.name in ALWAYS_NAMED
            or (field.name not in NOT_STEERING and getattr(settings, field.name) != field.default)
        ]
        self._settings = {name: repr(getattr(settings, name)) for name in steering}
        self._settings["device"] = repr(device.partition(":")[0])
        self._name = _digest(self._data, sorted(self._settings.items()))
        self._variant = ""  # sets the file apart from that of the same search under other limits
        self._furthest = 0  # the generation in that file, which an earlier one never replaces
        self._due, self._written, self._refused = -math.inf, False, False

    def recall(self) -> SearchState | LegacyState | None:
        """The furthest state of this same search, from the last fit or the folder."""
        found = filter(None, (self._from_memory(), self._from_folder()))
        return max((each.state for each in found), key=lambda state: state.generation, default=None)

    def keep_if_due(self, state: SearchState) -> None:
        if self._folder is None or time.monotonic() < self._due or state.generation < self._furthest:
            return
        began = time.monotonic()
        self._write(self._dump(state), may_stop=not self._written)
        ended = time.monotonic()
        self._due = ended + max(SHORTEST_PAUSE, (ended - began) / SHARE)

    def keep(self, state: SearchState) -> None:
        """Saves the final state, for a warm start and in the folder."""
        try:
            content = self._dump(state)
        except PopulationLost:  # the last checkpoint stands
            return
        if self._memory is not None:
            self._memory.name, self._memory.state = self._name, content
        if self._folder is not None and state.generation >= max(self._furthest, 1) and not self._refused:
            self._write(content, may_stop=False)

    @property
    def _path(self) -> Path:
        assert self._folder is not None
        return self._folder.path / f"{self._name}{self._variant}{SUFFIX}"

    def _dump(self, state: SearchState) -> bytes:
        wholes, others = (tuple(each.whole() for each in kind) for kind in (state.wholes, state.others))
        state = replace(state, wholes=wholes, others=others)
        return dump(Snapshot(self._data, self._settings, self._rules.max_stall, self._inputs, state))

    def _write(self, content: bytes, may_stop: bool) -> None:
        """If the first write fails, the fit stops while little work is lost. A later failure only warns."""
        try:
            with replacing(self._path) as temporary:
                temporary.write_bytes(content)
            self._written = True
        except OSError as error:
            problem = f"The checkpoint cannot be written to {self._path.parent}: {error.strerror}."
            if may_stop:
                self._refused = True
                raise InputError(f"{problem} Make room there, or choose another folder.") from None
            warnings.warn(f"{problem} The fit goes on, and any earlier checkpoint is whole.", stacklevel=1)

    def _from_memory(self) -> Snapshot | None:
        if self._memory is None or self._memory.name != self._name:
            return None
        return self._within_gens(load(self._memory.state, "of the last fit"), "The last fit")

    def _from_folder(self) -> Snapshot | None:
        if self._folder is None:
            return None
        _remove_abandoned(self._folder.path)
        if self._folder.resume is Resume.STRICTLY:
            saved = self._resumed(self._folder.path)
        elif self._folder.resume is Resume.IF_FOUND:
            saved = self._claim_file()
        else:
            with suppress(InputError):  # a fresh start may replace a damaged file
                self._claim_file()
            return None
        self._folder.announce(saved.state.generation if saved else None)
        return saved

    def _claim_file(self) -> Snapshot | None:
        """Chooses the file to write, and returns what it holds. A longer search's file is left alone."""
        saved = _read(self._path)
        if saved and not self._would_reach(saved):
            self._variant = "-" + _digest(self._rules.gens, self._rules.max_stall)[:8]
            saved = _read(self._path)
        self._furthest = saved.state.generation if saved else 0
        return saved

    def _resumed(self, folder: Path) -> Snapshot | None:
        """This search's furthest checkpoint within `gens`. It is an error to find only others."""
        paths = folder.glob(f"{self._name}*{SUFFIX}")
        found = sorted(filter(None, map(_read, paths)), key=lambda each: -each.state.generation)
        if not found:
            self._refuse_others(folder)
            return None
        within = (each for each in found if not self._is_past_gens(each))
        saved = self._within_gens(next(within, found[-1]), f"The checkpoint in {folder}")
        if saved is not found[0]:
            self._claim_file()
        return saved

    def _is_past_gens(self, saved: Snapshot) -> bool:
        return self._rules.gens is not None and saved.state.generation > self._rules.gens

    def _would_reach(self, saved: Snapshot) -> bool:
        """Whether this search, run from the start, is sure not to stop before the saved generation."""
        generation = saved.state.generation
        longest_stall = min(generation, saved.max_stall or generation)
        return not self._is_past_gens(saved) and longest_stall <= (self._rules.max_stall or math.inf)

    def _within_gens(self, saved: Snapshot, what: str) -> Snapshot:
        if self._is_past_gens(saved):
            raise InputError(
                f"{what} is at generation {saved.state.generation}, past gens={self._rules.gens}, "
                "which is a total. Raise gens, or start afresh."
            )
        return saved

    def _refuse_others(self, folder: Path) -> None:
        newest = max(folder.glob(f"[!.]*{SUFFIX}"), key=lambda path: path.stat().st_mtime, default=None)
        if newest is None or (other := _read(newest)) is None:
            return
        changed = [
            f"{'random_state' if name == 'seed' else name} was {other.settings.get(name, 'not set')!s:.60}"
            for name in self._settings | other.settings
            if other.settings.get(name) != self._settings.get(name)
        ]
        cause = f"other settings ({', '.join(changed)})" if changed else "other data"
        raise InputError(
            f"The checkpoint {newest} is from a run with {cause}, so it cannot be resumed. "
            "Undo the change, or leave out --resume to start afresh."
        )


def _read(path: Path) -> Snapshot | None:
    try:
        return load(path.read_bytes(), path)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(
            f"The checkpoint {path} cannot be read: {error.strerror}. Allow it, or choose another folder."
        ) from None


def _remove_abandoned(folder: Path) -> None:
    for path in folder.glob(f".*.partial{SUFFIX}"):
        with suppress(OSError):  # its writer may have just renamed it
            if time.time() - path.stat().st_mtime > ABANDONED:
                path.unlink()


def _digest_rows(training: Training) -> str:
    # These follow from the other inputs, and the checkpoints of earlier releases lack them.
    own = [
        number
        for number, each in enumerate(training.inputs)
        if each.view not in (View.DAYOFYEAR, View.SUM) or each.window
    ]
    kinds = [int(training.inputs[number].kind) for number in own]
    digest = hashlib.sha256(repr((kinds, training.y.shape)).encode())
    columns = [training.columns[number] for number in own]
    for array in (*columns, training.y, training.weights, *training.offsets):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]
