"""The MoE layer in float64, token by token, with no sorting and no communication."""

import numpy as np

SCALE_BLOCK = 128


def through_int8(x):
    blocks = x.reshape(len(x), x.shape[1] // SCALE_BLOCK, SCALE_BLOCK)
    scale = np.abs(blocks).max(axis=2, keepdims=True, initial=1e-30) / 127
    return (np.rint(blocks / scale) * scale).reshape(x.shape)


def expert(x, w_gate_up, w_down):
    hidden = x.shape[1]
    gate, up = np.split(x @ w_gate_up.reshape(-1, hidden).T, 2, axis=1)
    return (gate / (1 + np.exp(-gate)) * up) @ w_down.reshape(hidden, -1).T


def distinct(draws, experts):
    """A token's draw that repeats an earlier one takes the next expert that is free."""
    picks = []
    for draw in draws:
        onwards = ((draw + step) % experts for step in range(experts))
        picks.append(next(each for each in onwards if each not in picks))
    return picks


def reference(shape, inputs):
    tokens, each_rank = shape["tokens"], shape["experts"]
    live = inputs[: max(1, len(inputs) - shape["idle"])]
    w_gate_up, w_down = (
        [matrix for rank in live for matrix in np.split(rank[name], each_rank)]
        for name in ("w_gate_up", "w_down")
    )
    outputs = []
    for own in inputs:
        x = through_int8(own["x"].reshape(tokens, shape["hidden"]))
        picks = np.array([distinct(row, len(w_down)) for row in own["expert"].reshape(tokens, -1)])
        affinity = own["affinity"].reshape(picks.shape)
        y = np.zeros_like(x)
        for index, weights in enumerate(zip(w_gate_up, w_down, strict=True)):
            token, slot = np.nonzero(picks == index)
            y[token] += expert(x[token], *weights) * affinity[token, slot, None]
        outputs.append({"y": y})
    return outputs
