"""What the dimensions of a directive mean, and the interface's own words."""

from engine.propose.coverage import CHUNK_COUNTS
from engine.store.records import Status

DIMENSIONS = {
    "backend": "what moves the data",
    "placement": "where communication sits among the compute",
    "chunks": "how many pieces a pipelined exchange is cut into",
    "completion": "how a rank learns that data has arrived",
    "issuer": "which threads start a transfer together",
    "scope": "which ranks synchronise",
    "granularity": "how much one transfer carries",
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
        "tile-fused": "a compute kernel reaches its peers itself, or waits for each tile",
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
        "per-tile": "a fixed number of tiles",
    },
    "ordering": {
        "relaxed": "no order; safe only for a barrier between kernels",
        "acquire": "the receiver's reads stay after the flag",
        "release": "the sender's writes stay before the flag",
        "acq-rel": "both acquire and release",
    },
    "contexts": {"1": "one queue", "2": "two queues", "N": "as many queues as NCCL grants"},
}

STATUSES = {
    Status.VERIFIED: "verified: its results are right, and it is committed",
    Status.UNCHECKED: "right, but not checked for races; it counts once approved",
    Status.FAILED: "failed; its details say how",
    Status.RUNNING: "being built, checked or timed",
    Status.QUEUED: "queued",
    Status.AWAITING: "awaits your approval",
    Status.VETOED: "vetoed, or descends from one that is",
    Status.REJECTED: "rejected or dropped before it ran, or the model refused to write it",
}

WORDS = {
    "directive": "how a candidate communicates: a value for each dimension",
    "island": "a line of search with its own parents; ←1 came from island 1",
    "seed": "the program as it was given",
    "gen 0": "the seed, with its communication moved to the device",
    "speed-up": "over the seed (on pcie, gen 0), timed in turns with it; it ranks, since ms drift",
    "limit": "compute alone or communication alone, whichever takes longer",
    "hidden": "how much of the way from gen 0 to the limit the champion has come, by overlap or "
    "any other saving",
    "knob": "a constant that the search tunes, such as kSpareSms=8; rows show those it changed",
    "modelled": "worked out from a hardware profile, not measured",
    "self-reported": "by the program itself, or its evaluator; no harness has checked it",
    "recorded": "run with a clock on every launch, for a measured timeline; that slows it a little",
    "within noise": "undoing the choice changed the time by less than the rounds differ",
    "n": "how many candidates have been run with that directive",
    "pin, ban": "it has every pinned value, or has a banned one",
    "draft": "a model's candidate, until it has code: one call for a directive, one for code",
    "operator": "how a model starts from the parent: a rewrite, diff, crossover or repair",
    "set-up": "the fast path's first stage, on the way to gen 0; verified, but not timed",
    "summary": "what the model has learnt; it goes into every prompt, and on to later sessions",
    "≤$": "at most this: the call is in flight, or ended without saying what it used",
    "not sandboxed": "candidates can reach your files and the network; M says why",
}
