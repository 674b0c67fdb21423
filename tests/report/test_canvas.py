import os
import subprocess
import sys


def test_an_unwritable_home_gives_no_warning(tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder under it
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL"))}
    folders = {"HOME": str(tmp_path / "file" / "home"), "FEAT_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-c", "import feat.report.page"]
    done = subprocess.run(command, env=inherited | folders, capture_output=True, text=True, check=True)
    assert "MPLCONFIGDIR" not in done.stderr
    assert list((tmp_path / "cache" / "matplotlib").glob("fontlist*"))
