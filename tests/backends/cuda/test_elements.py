from contextlib import closing

import numpy as np

from feat.backends.cuda import elements
from feat.backends.cuda.card import Card
from feat.backends.cuda.elements import DeviceArray


def test_the_kernels_chain_on_the_card(card):
    codes, found = np.arange(300.0) % 4, np.empty((300, 4), np.float32)
    with closing(Card(0)) as gpu, gpu.current():
        levels, weights, matrix = (
            DeviceArray(gpu.allocate(each.nbytes), each.shape) for each in (codes, found[:, 0], found)
        )
        gpu.upload(levels.address, codes)
        elements.arange(gpu, weights, -1, 0.01)
        elements.exp(gpu, weights, weights)
        elements.one_hot(gpu, levels, matrix)
        elements.multiply(gpu, matrix, weights, matrix)
        gpu.download(matrix.address, found)
    expected = (codes[:, None] == np.arange(4)) * np.exp(-1 + 0.01 * np.arange(300))[:, None]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
