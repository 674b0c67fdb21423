"""A search's state as bytes: a zip of one JSON document and plain arrays. Reading it runs no code."""

import io
import json
import zipfile
from dataclasses import dataclass, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from feat.backends.evaluator import Scores
from feat.errors import InputError
from feat.evolution.population import Population
from feat.program.expression import Expr
from feat.program.genome import ARITY, GENE, MAX_FEATURES, MAX_GENES, Genomes
from feat.program.nodes import COLUMN_OPS
from feat.search.state import SearchState

FORMAT = "feat-checkpoint"
VERSION = 2
METHOD = 2  # of the search. Scores and populations that another method made mean nothing to this one
DOCUMENT = "checkpoint.json"


@dataclass(frozen=True, eq=False)
class Remains:
    """What a search can still use of a state that another method left."""

    generation: int
    history: tuple[dict[str, Any], ...]
    models: tuple[tuple[Expr, ...], ...]
    scaled: bool  # version 1 has its formulas over the scaled columns


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A state, and the search that it belongs to."""

    data: str  # a digest of the rows
    settings: dict[str, str]  # those that steer the search, as text
    max_stall: int | None  # the limit that it ran under
    inputs: int
    state: SearchState | Remains


def dump(snapshot: Snapshot) -> bytes:
    arrays: list[np.ndarray] = []
    document = {"format": FORMAT, "version": VERSION, "method": METHOD, "content": _to_json(snapshot, arrays)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(DOCUMENT, json.dumps(document))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()


def load(content: bytes, name: object) -> Snapshot:
    """What `dump` stored. The zip's checksums show a file that was cut short or changed."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            document = json.loads(archive.read(DOCUMENT))
            if document["format"] == FORMAT and document["version"] in range(1, VERSION + 1):
                return _snapshot(document, archive)
    except Exception as error:  # zipfile, json and NumPy each have several errors for a damaged file
        raise InputError(
            f"The checkpoint {name} is cut short or damaged ({error}). "
            "Put back a whole copy, or delete it to start the search afresh."
        ) from None
    raise InputError(
        f"The checkpoint {name} has format version {document.get('version')}, and this feat reads up to "
        f"{VERSION}. Resume it with the feat that wrote it, or delete it to start the search afresh."
    )


def _snapshot(document: dict[str, Any], archive: zipfile.ZipFile) -> Snapshot:
    content, saved = document["content"], document["content"]["state"]
    state: SearchState | Remains
    if document.get("method") == METHOD:
        state = current = _from_json(saved, SearchState, archive)
        for population in (*current.wholes, *current.others):
            _check_programs(population, content["inputs"])
    else:
        models = [each["features"] for each in (saved["model"], *saved["archive"])]
        state = _from_json(
            {
                "generation": saved["generation"],
                "history": saved["history"],
                "models": models,
                "scaled": document["version"] == 1,
            },
            Remains,
            archive,
        )
    return Snapshot(content["data"], content["settings"], content["max_stall"], content["inputs"], state)


@cache
def _fields(kind: Any) -> dict[str, Any]:
    """The declared type of each field of a dataclass or named tuple; nothing for any other type."""
    return get_type_hints(kind) if is_dataclass(kind) or hasattr(kind, "_fields") else {}


def _to_json(value: Any, arrays: list[np.ndarray]) -> Any:
    """An array is left as its position in `arrays`."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return len(arrays) - 1
    if fields := _fields(value.__class__):
        return {name: _to_json(getattr(value, name), arrays) for name in fields}
    if isinstance(value, tuple):
        return [_to_json(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _from_json(data: Any, kind: Any, archive: zipfile.ZipFile) -> Any:
    """The declared types say what is built. The file gives only values."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType and NoneType in parts:
        return None if data is None else _from_json(data, parts[0], archive)
    if origin is tuple:
        kinds = [parts[0]] * len(data) if parts[-1] is ... else parts
        return tuple(_from_json(item, each, archive) for item, each in zip(data, kinds, strict=True))
    if kind is np.ndarray:
        array = np.load(io.BytesIO(archive.read(f"{data}.npy")), allow_pickle=False)
        # The format forgets that a record is aligned, and to Numba that makes it another type.
        return array.view(GENE) if array.dtype == GENE else array
    if fields := _fields(kind):
        return kind(**{name: _from_json(item, fields[name], archive) for name, item in data.items()})
    return kind(data)


def _check_programs(population: Population, inputs: int) -> None:
    """Compiled code checks no bounds, so it must only ever see programs that are well formed."""
    genes, length = population.genomes
    count, cases = population.scores.errors.shape
    blank = Population(Genomes.blank(count), np.zeros(count, np.int64), Scores.blank(count, cases))
    if any(
        (a.dtype, a.shape) != (b.dtype, b.shape) for a, b in zip(population.arrays, blank.arrays, strict=True)
    ):
        raise ValueError("a population's arrays do not match")
    live = np.arange(MAX_GENES) < length[:, None]
    depth = np.cumsum(1 - ARITY[np.where(live, genes["op"], 0)], axis=1)
    columns = genes["column"][live & np.isin(genes["op"], list(COLUMN_OPS))]
    if not (
        np.all((length >= 1) & (length <= MAX_GENES))
        and np.all(depth[live] >= 1)
        and np.all(depth[np.arange(count), length - 1] <= MAX_FEATURES)
        and np.all((columns >= 0) & (columns < inputs))
    ):
        raise ValueError("a program is not well formed")
