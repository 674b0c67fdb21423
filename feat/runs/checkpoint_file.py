"""A search's state as bytes: a zip of one JSON document and plain arrays. Reading it runs no code."""

import io
import json
import zipfile
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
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
METHOD = 3  # the search method's version; another method's scores and populations cannot be reused
DOCUMENT = "checkpoint.json"
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class LegacyState:
    """The formulas and history in a checkpoint that another version of the search method wrote."""

    generation: int
    history: tuple[dict[str, Any], ...]
    models: tuple[tuple[Expr, ...], ...]
    scaled: bool  # version 1 has its formulas over the scaled columns


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A state, and the search that it belongs to."""

    data: str  # a digest of the rows
    settings: dict[str, str]  # those that affect the search, as text
    max_stall: int | None  # the limit that it ran under
    inputs: int
    state: SearchState | LegacyState


def dump(snapshot: Snapshot) -> bytes:
    arrays: list[np.ndarray] = []

    def plain(value: np.ndarray | np.generic) -> Any:
        """An array is left as its position in `arrays`."""
        if isinstance(value, np.generic):
            return value.item()
        arrays.append(value)
        return len(arrays) - 1

    content = msgspec.to_builtins(snapshot, enc_hook=plain)
    document = {"format": FORMAT, "version": VERSION, "method": METHOD, "content": content}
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
    state: SearchState | LegacyState
    if document.get("method") == METHOD:
        state = current = _from_json(saved, SearchState, archive)
        for population in (*current.wholes, *current.others):
            _check_programs(population, content["inputs"])
    else:
        models = [list(map(_as_list, each["features"])) for each in (saved["model"], *saved["archive"])]
        state = _from_json(
            {
                "generation": saved["generation"],
                "history": saved["history"],
                "models": models,
                "scaled": document["version"] == 1,
            },
            LegacyState,
            archive,
        )
    return Snapshot(content["data"], content["settings"], content["max_stall"], content["inputs"], state)


def _from_json(data: Any, kind: type[T], archive: zipfile.ZipFile) -> T:
    """The declared types say what is built. The file gives only values."""

    def array(_: type, number: int) -> np.ndarray:
        found = np.load(io.BytesIO(archive.read(f"{number}.npy")), allow_pickle=False)
        # The format forgets that a record is aligned, and to Numba that makes it another type.
        return found.view(GENE) if found.dtype == GENE else found

    return msgspec.convert(data, kind, strict=False, dec_hook=array)


def _as_list(node: Any) -> Any:
    """Version 1 wrote the fields of a formula's nodes by name."""
    if not isinstance(node, dict):
        return node
    return [node["op"], list(map(_as_list, node["children"])), node["w0"], node["w1"], node["column"]]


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
