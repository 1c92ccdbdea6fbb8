"""Attention in float64, head by head over the whole sequence, with no tiles and no ring."""

import numpy as np


def as_bf16(x):
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(fraction * 256), exponent - 8)


def rotate(x, first_token):
    """Neighbouring values are a complex number. A model keeps the result in bf16."""
    tokens, _, width = x.shape
    rates = 10000.0 ** (-np.arange(0, width, 2) / width)
    turns = np.exp(1j * np.outer(first_token + np.arange(tokens), rates))
    return as_bf16((x.view(np.complex128) * turns[:, None, :]).view(np.float64))


def attend(q, k, v):
    logits = q @ k.T / np.sqrt(q.shape[1])
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights @ v / weights.sum(axis=1, keepdims=True)


def reference(shape, inputs):
    heads, width = shape["heads"], shape["head_width"]
    ranks = [{name: x.reshape(-1, heads, width) for name, x in own.items()} for own in inputs]
    k = rotate(np.concatenate([own["k"] for own in ranks]), 0)
    v = np.concatenate([own["v"] for own in ranks])
    outputs, first_token = [], 0
    for own in ranks:
        q = rotate(own["q"], first_token)
        each_head = [attend(q[:, head], k[:, head], v[:, head]) for head in range(heads)]
        outputs.append({"out": np.stack(each_head, axis=1)})
        first_token += len(own["k"])
    return outputs
