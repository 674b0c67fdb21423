"""The GPU benchmark runs, at toy size on the stand-in. Its figures there mean nothing."""

import math
import os

import pytest

from benchmarks import gpu_speed
from tests.stand_in import stand_in


@pytest.mark.parametrize(
    ("part", "figures"),
    [
        ("nodes", [3]),
        ("tuning", [2, 2]),
        ("fit", [2, 2]),
        ("rows", [1, 2, 2]),
        ("sums", [2] * 5),
        ("defaults", [2, 2]),
        ("profile", [1, 1, 1]),
    ],
)
def test_each_part_prints_its_figures(part, figures, capsys, monkeypatch, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\ntrap '' INT\necho 80\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with stand_in() as cupy:
        gpu_speed.main([part, "--toy"])
        assert ("histogram" if part == "sums" else "tune") in cupy.launches and not cupy.cuda.runtime.held
    lines = [line[72:].split() for line in capsys.readouterr().out.splitlines()[3:]]
    assert [len(line) for line in lines] == figures
    assert all(math.isfinite(float(figure)) for line in lines for figure in line)


def test_without_a_gpu_it_says_what_to_install():
    with stand_in(driver=None), pytest.raises(SystemExit, match="No NVIDIA driver"):
        gpu_speed.main([])
