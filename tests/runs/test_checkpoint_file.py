import io
import pickle
import zipfile
from pathlib import Path

import numba
import numpy as np
import pytest

from feat.errors import InputError
from feat.program.expression import model_size
from feat.program.genome import Genomes
from feat.runs.checkpoint_file import DOCUMENT, dump, load
from tests.long_runs import fit


@pytest.fixture(scope="module")
def content():
    return fit(gens=6, pop_size=4)._memory.state


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return buffer.getvalue()


def test_a_state_comes_back_unchanged(content):
    assert members(dump(load(content, "x"))) == members(content)


def test_genes_keep_the_type_that_the_code_was_compiled_for(content):
    """Or a search whose first generation is a resumed one fails to compile."""
    genomes = load(content, "x").state.wholes[0].genomes
    assert numba.typeof(genomes) == numba.typeof(pickle.loads(pickle.dumps(genomes)))
    assert numba.typeof(genomes) == numba.typeof(Genomes.blank(4))


def test_format_1_still_loads():
    """Another method of search wrote it, so what is left to use is its history and its models."""
    state = load(Path(__file__).with_name("format-1.ckpt").read_bytes(), "x").state
    assert [row["generation"] for row in state.history] == [1, 2, 3, 4, 5, 6]
    assert state.generation == 6 and state.scaled
    assert model_size(state.models[-1]) > 1 and state.models[-1][0].columns <= set(range(4))


def test_a_cut_or_a_changed_bit_is_refused_or_harmless(content):
    random = np.random.default_rng(0)
    for place in [0, *random.integers(len(content), size=60)]:
        with pytest.raises(InputError, match="cut short or damaged"):
            load(content[:place], "x")
        changed = bytearray(content)
        changed[place] ^= 1 << random.integers(8)
        try:
            snapshot = load(bytes(changed), "x")
        except InputError:
            continue
        assert members(dump(snapshot)) == members(content)  # such as a bit of a time stamp


def test_a_newer_format_is_named(content):
    newer = members(content) | {DOCUMENT: b'{"format": "feat-checkpoint", "version": 3}'}
    with pytest.raises(InputError, match="format version 3, and this feat reads up to 2"):
        load(zipped(newer), "x")


def test_a_pickle_inside_is_not_run(content, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(InputError, match="damaged"):
        load(zipped(members(content) | {"0.npy": pickle.dumps(Trap())}), "x")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("field, value", [("op", 200), ("column", 4), ("column", -1)])
def test_a_program_that_would_read_out_of_bounds_is_refused(content, field, value):
    snapshot = load(content, "x")
    snapshot.state.wholes[0].genomes.genes[field] = value
    with pytest.raises(InputError, match="damaged"):
        load(dump(snapshot), "x")
