"""Where compiled code goes, also under a home that cannot be written to."""

import os
import sys
import tempfile

import pytest

from feat.backends.cache import cache_folder
from feat.backends.cuda import card


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "home")})
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    cache_folder.cache_clear()
    yield
    cache_folder.cache_clear()


@pytest.fixture
def read_only_home(tmp_path):
    (tmp_path / "home").touch()  # a file in its place stops even root


def test_the_users_cache_is_the_default(tmp_path):
    assert cache_folder() == tmp_path / "home" / ".cache" / "feat"
    assert cache_folder().is_dir()


def test_a_chosen_folder_comes_first(tmp_path):
    os.environ["FEAT_CACHE_DIR"] = str(tmp_path / "chosen")
    assert cache_folder() == tmp_path / "chosen"


def test_a_read_only_home_gives_a_private_folder_that_lasts(read_only_home, tmp_path):
    first = cache_folder()
    cache_folder.cache_clear()
    assert cache_folder() == first and first.parent == tmp_path / "tmp"
    assert not first.stat().st_mode & 0o077


def test_a_folder_that_others_can_write_to_is_not_used(read_only_home):
    shared = cache_folder()
    shared.chmod(0o777)
    cache_folder.cache_clear()
    assert cache_folder() != shared and not cache_folder().stat().st_mode & 0o077


@pytest.mark.parametrize("users_own", [None, "/scratch/kernels"])
def test_cupy_is_told_of_the_cache_before_it_is_imported(read_only_home, monkeypatch, users_own):
    if users_own:
        os.environ["CUPY_CACHE_DIR"] = users_own
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    monkeypatch.setattr(card, "import_module", lambda name: os.environ["CUPY_CACHE_DIR"])
    assert card.import_cupy() == (users_own or str(cache_folder() / "cuda"))
