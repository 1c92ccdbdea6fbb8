"""The MoE layer in float64, token by token, with no sorting and no communication."""

import numpy as np

SCALE_BLOCK = 128


def through_int8(x):
    blocks = x.reshape(len(x), x.shape[1] // SCALE_BLOCK, SCALE_BLOCK)
    scale = np.abs(blocks).max(axis=2, keepdims=True, initial=1e-30) / 127
    return (np.rint(blocks / scale) * scale).reshape(x.shape)


def expert(x, weights):
    hidden = x.shape[1]
    gate, up = np.split(x @ weights["w_gate_up"].reshape(-1, hidden).T, 2, axis=1)
    return (gate / (1 + np.exp(-gate)) * up) @ weights["w_down"].reshape(hidden, -1).T


def reference(shape, inputs):
    outputs = []
    for own in inputs:
        x = through_int8(own["x"].reshape(shape["tokens"], shape["hidden"]))
        y = np.full_like(x, np.nan)
        for index, weights in enumerate(inputs):
            chosen = own["expert"] == index
            y[chosen] = expert(x[chosen], weights)
        outputs.append({"y": y * own["affinity"][:, None]})
    return outputs
