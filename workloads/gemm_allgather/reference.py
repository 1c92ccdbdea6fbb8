"""Every rank's product in float64, stacked in the order of the ranks."""

import numpy as np


def reference(shape, inputs):
    k = shape["k"]
    c = np.vstack([own["a"].reshape(-1, k) @ own["b"].reshape(-1, k).T for own in inputs])
    return [{"c": c}] * len(inputs)
