"""Each decode rank's cache in float64, straight from its prefill rank's inputs."""


def cache(own, hidden):
    x = own["x"].reshape(-1, hidden)
    return {f"{kind}_cache": x @ own[f"w_{kind}"].reshape(-1, hidden).T for kind in "kv"}


def reference(shape, inputs):
    pairs, odd = divmod(len(inputs), 2)
    senders = inputs[pairs : pairs + odd] + inputs[:pairs]
    return [{}] * pairs + [cache(own, shape["hidden"]) for own in senders]
