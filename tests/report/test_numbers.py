import base64

import pytest

from feat.report.canvas import finish, new_axes, plot_style
from feat.report.numbers import distinct, readable


@pytest.mark.parametrize(
    ("value", "text"),
    [
        *(
            (3.5e5, "350,000"),
            (-1234567, "-1,230,000"),
            (2024, "2024"),
            (9999.7, "10,000"),
            (3.5e-5, "0.000035"),
        ),
        *((-0.0, "0"), (2e30, "2\u00d710³⁰"), (1.5e-9, "1.5\u00d710⁻⁹"), (float("nan"), "n/a")),
    ],
)
def test_a_number_is_written_out(value, text):
    assert readable(value) == text


def test_close_numbers_get_the_digits_that_part_them():
    assert distinct([1_000_001.2, 1_000_003.4]) == ["1,000,001", "1,000,003"]


def test_an_axis_is_written_out():
    with plot_style():
        axes = new_axes("x", "y")
        axes.plot([-3e-4, 3e-4], [0, 3.5e6])
        image = base64.b64decode(finish(axes, "", "").image.partition(",")[2]).decode()
    assert ">3,000,000<" in image and ">0.0002<" in image and ">0<" in image and ">1e" not in image
