"""The whole product in float64, handed out to the ranks row by row, and normalised."""

import numpy as np

EPSILON = 1e-5


def finish(product, own):
    total = product + own["residual"].reshape(product.shape)
    mean_square = np.mean(total**2, axis=1, keepdims=True)
    return {"sum": total, "normed": total / np.sqrt(mean_square + EPSILON) * own["gain"]}


def reference(shape, inputs):
    x, w = (np.hstack([own[name].reshape(-1, shape["depth"]) for own in inputs]) for name in "xw")
    share = -(-shape["tokens"] // len(inputs))
    products = np.split(x @ w.T, share * np.arange(1, len(inputs)))
    return [
        finish(rows, own) if len(rows) else {} for rows, own in zip(products, inputs, strict=True)
    ]
