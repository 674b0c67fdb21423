import errno
import os

import pytest

from feat.atomic import replacing
from feat.errors import InputError


def test_the_target_changes_only_when_the_block_succeeds(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert target.read_text() == "old"
    with replacing(target) as temporary:
        assert temporary.suffix == ".csv"
        temporary.write_text("new")
    assert target.read_text() == "new"
    assert list(tmp_path.iterdir()) == [target]


def test_an_error_names_the_target(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match=r"out\.csv"),
        replacing(tmp_path / "no" / "out.csv") as temporary,
    ):
        temporary.write_text("new")


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
@pytest.mark.parametrize("name", ["special", "link"])
def test_what_is_not_a_file_is_refused_and_kept(tmp_path, make, name):
    make(tmp_path / "special")
    (tmp_path / "link").symlink_to("special")
    with pytest.raises(InputError, match=f"{name} is a folder, a"), replacing(tmp_path / name) as temporary:
        temporary.write_text("new")
    assert sorted(os.listdir(tmp_path)) == ["link", "special"]
    assert not (tmp_path / "special").is_file()


def test_a_failed_write_names_the_file(tmp_path):
    with pytest.raises(OSError, match=r"File too large: .*out\.csv"), replacing(tmp_path / "out.csv"):
        raise OSError(errno.EFBIG, "Error writing bytes")
