"""What the libraries' calls do with their arguments."""

import re
from enum import StrEnum


class Kind(StrEnum):
    COLLECTIVE = "collective"
    GROUP_START = "group-start"
    GROUP_END = "group-end"
    LAUNCH = "kernel"
    BLAS = "cublas"
    COPY = "copy"
    FILL = "fill"
    ALLOCATE = "allocate"
    FREE = "free"
    CONNECT = "connect"
    DISCONNECT = "disconnect"
    STREAM = "stream"
    SYNC = "sync"
    OTHER = "call"


# Each maps a call to the names of its parameters.
COLLECTIVES = {
    "ncclAllReduce": "send recv count type op comm stream",
    "ncclReduceScatter": "send recv count type op comm stream",
    "ncclReduce": "send recv count type op root comm stream",
    "ncclAllGather": "send recv count type comm stream",
    "ncclAlltoAll": "send recv count type comm stream",
    "ncclAllToAll": "send recv count type comm stream",
    "ncclBroadcast": "send recv count type root comm stream",
    "ncclBcast": "send=recv count type root comm stream",
    "ncclGather": "send recv count type root comm stream",
    "ncclScatter": "send recv count type root comm stream",
    "ncclSend": "send count type peer comm stream",
    "ncclRecv": "recv count type peer comm stream",
}
POINT_TO_POINT = ("ncclSend", "ncclRecv")
LIBRARY = ("cuda", "nccl", "cublas", "MPI_", "printf", "fprintf", "CUCO_CHECK")
HARNESS_ALLOCATORS = ("input", "output", "scratch", "buffer")

_ALLOCATORS = "cudaMalloc|ncclMemAlloc|cudaMallocManaged|cudaMallocAsync|cudaMallocFromPoolAsync"
_CALLS = [
    *((name, Kind.COLLECTIVE, roles) for name, roles in COLLECTIVES.items()),
    ("ncclGroupStart", Kind.GROUP_START, ""),
    ("ncclGroupEnd", Kind.GROUP_END, ""),
    (f"{_ALLOCATORS}|cudaMallocHost|cudaHostAlloc", Kind.ALLOCATE, "pointer bytes"),
    ("cudaMallocPitch", Kind.ALLOCATE, "pointer"),
    ("cudaFree|cudaFreeAsync|ncclMemFree", Kind.FREE, "pointer"),
    ("cudaMemcpy|cudaMemcpyAsync", Kind.COPY, "writes reads bytes direction stream"),
    ("cudaMemcpy2D|cudaMemcpy2DAsync", Kind.COPY, "writes _ reads _ _ _ direction stream"),
    ("cudaMemset|cudaMemsetAsync", Kind.FILL, "writes _ bytes stream"),
    ("ncclCommInit(Rank(Config|Scalable)?|All)", Kind.CONNECT, "comm _ _ rank"),
    ("ncclCommSplit", Kind.CONNECT, "_ _ _ comm"),
    ("ncclComm(Destroy|Finalize|Abort)|MPI_Finalize|cudaDeviceReset", Kind.DISCONNECT, ""),
    (r"cudaStreamCreate\w*", Kind.STREAM, "stream"),
    ("cudaStreamSynchronize|cudaStreamWaitEvent", Kind.SYNC, "stream"),
    ("cudaEventRecord", Kind.SYNC, "event stream"),
    ("cudaDeviceSynchronize|cudaEventSynchronize|MPI_Barrier", Kind.SYNC, ""),
    ("cublas[SDCZH]gemm(_v2)?", Kind.BLAS, "handle _ _ _ _ _ _ reads _ reads _ _ writes"),
    (
        "cublasS?[Gg]emmEx|cublas[SDCZH]gemmStridedBatched",
        Kind.BLAS,
        "handle _ _ _ _ _ _ reads _ _ reads _ _ _ writes",
    ),
    (
        "cublasGemmStridedBatchedEx",
        Kind.BLAS,
        "handle _ _ _ _ _ _ reads _ _ _ reads _ _ _ _ writes",
    ),
    ("cublasLtMatmul", Kind.BLAS, "_ _ _ reads _ reads _ _ _ _ writes _ _ _ _ stream"),
    ("cublas[SDCZ]gemv(_v2)?", Kind.BLAS, "handle _ _ _ _ reads _ reads _ _ writes"),
    ("cublas[SDCZ]axpy(_v2)?", Kind.BLAS, "handle _ _ reads _ reads=writes"),
    ("cublas[SDCZ]scal(_v2)?", Kind.BLAS, "handle _ _ reads=writes"),
]

# They change no argument, and give every rank the same result for the same arguments.
PURE = re.compile(
    r"ato[ifl]l?|strto(u?ll?|[df])|sto(i|u?ll?|[df])|f?min|f?max|ceilf?|floorf?|sqrtf?|abs|strn?cmp"
    r"|size_t|u?int\d+_t|int|long|unsigned|float|double|dim3|move"
)


def classify(name: str) -> tuple[Kind, list[list[str]]]:
    """Its kind, and the roles of each of its arguments."""
    for pattern, kind, roles in _CALLS:
        if re.fullmatch(pattern, name):
            return kind, [each.split("=") for each in roles.split()]
    return Kind.OTHER, []
