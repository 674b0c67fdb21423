import json

import pytest

from feat.errors import InputError
from feat.extras import require


def test_a_missing_extra_gives_the_command_that_installs_it():
    assert require("json", "onnx") is json
    with pytest.raises(InputError, match=r'pip install "\.\[onnx\]"'):
        require("not_installed_here", "onnx")
