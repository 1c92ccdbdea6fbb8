"""What each dimension and value of a directive means."""

from engine.propose.coverage import CHUNK_COUNTS

DIMENSIONS = {
    "backend": "what moves the data",
    "placement": "where communication sits among the compute",
    "chunks": "how many pieces a pipelined exchange is cut into",
    "completion": "how a rank learns that data has arrived",
    "issuer": "which threads start a transfer together",
    "scope": "which ranks synchronise",
    "granularity": "how much one transfer carries; it follows from the placement",
    "ordering": "the memory order of flags and barriers",
    "contexts": "how many GIN queues transfers are spread over",
}

VALUES: dict[str, dict[str | int, str]] = {
    "backend": {
        "host": "NCCL sends and receives, called from the host",
        "copy-engine": "one-sided puts from the host, which take no SM",
        "lsa": "a kernel stores straight into a peer's memory, within a node",
        "gin": "a kernel asks the network card to put the data",
        "hybrid": "LSA within a node and GIN between nodes",
    },
    "placement": {
        "deferred": "compute, exchange, compute: nothing overlaps",
        "stream-split": "remote rows travel while local rows are computed",
        "tile-pipelined": "each chunk leaves when ready, and is used when it arrives",
        "tile-fused": "the compute kernel sends each tile itself",
    },
    "chunks": dict.fromkeys(CHUNK_COUNTS, "more pieces overlap more, and cost more launches"),
    "completion": {
        "barrier": "every rank waits for all the others",
        "signal": "the receiver waits for a signal from each sender",
        "signal-shadow": "a signal whose expected value is kept on the device",
        "counter": "the sender counts its own puts as they leave",
    },
    "issuer": {
        "thread": "one thread",
        "warp": "one warp",
        "warp-span": "several neighbouring warps",
        "tile": "a part of a warp",
        "cta": "the whole thread block",
    },
    "scope": {
        "local": "the ranks of one node",
        "world": "all ranks",
        "rail": "the ranks with the same place in each node",
        "hierarchical": "within each node first, then between nodes",
    },
    "granularity": {
        "per-peer": "all that is for one peer",
        "per-chunk": "one chunk of a peer's rows",
        "per-tile": "one tile of a kernel's output",
    },
    "ordering": {
        "relaxed": "no order, so a flag can overtake its data",
        "acquire": "the receiver's reads stay after the flag",
        "release": "the sender's writes stay before the flag",
        "acq-rel": "both acquire and release",
    },
    "contexts": {"1": "one queue", "2": "two queues", "N": "a queue for each issuer"},
}
