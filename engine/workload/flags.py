"""Which compiler flags and environment variables a workload may set, and why not the others."""

import re

# nvcc hands its arguments to a shell, in double quotes, and splits lists at commas.
_DEFINE = r"[A-Za-z_]\w*(=[\w.+\-*/%()<>:&|!~ ]*|=\"[\w.+\-/: ]*\")?"
_BOOLEAN = "=(true|false)"
_FOR_HOST = (
    r"-W(?![alp],)[\w=+-]+|-O[0-3]|-g|-m(arch|tune)=[\w.-]+|-m(avx|sse|fma|f16c)[\w.]*|-pthread"
    r"|-f(no-)?(openmp|PIC|permissive|strict-aliasing|fast-math|unroll-loops|omit-frame-pointer)"
)
_FOR_PTXAS = r"-v|-O[0-3]|-dl?[cs]m=\w+|--?warn[\w-]+|--?maxrregcount=\d+"
_ALLOWED = (
    r"-U\w+|-O[0-3]|-g|-w|-lineinfo|--generate-line-info|--?std=c\+\+20",
    r"--?(use_fast_math|restrict|extra-device-vectorization|Wno-deprecated-[a-z-]+)",
    r"--?((expt-)?extended-lambda|expt-relaxed-constexpr|maxrregcount=\d+|diag-suppress=[\d,]+)",
    rf"--?(fmad|ftz|prec-div|prec-sqrt){_BOOLEAN}",
    rf"(-Xcompiler|--compiler-options)=({_FOR_HOST})(,({_FOR_HOST}))*",
    rf"(-Xptxas|--ptxas-options)=({_FOR_PTXAS})(,({_FOR_PTXAS}))*",
)
_TAKES_A_VALUE = re.compile(
    r"--?(X\w+|compiler-options|ptxas-options|maxrregcount|diag-suppress|std|fmad|ftz|prec-\w+"
    r"|rdc|relocatable-device-code)"
)
_PER_THREAD_STREAM = "it renames the CUDA calls that the harness delays and records"
_REFUSED_FLAGS = {
    r"-I|--?isystem|--include-path": "name the folder in `include`",
    r"-L|--library-path": "name the folder in `library_folders`",
    r"--?(arch|gencode|code|gpu-|generate-code)": "the architecture is the card's, or --arch",
    r"--?std\b(?!=c\+\+20$)": "everything is built as C++20, which cuco.h needs",
    r"--?cudart": "the harness and a candidate must share one CUDA runtime",
    r"--?default-stream|-DCUDA_API_PER_THREAD": _PER_THREAD_STREAM,
    r"--?(rdc|relocatable|dlink|dlto)": "device code is not linked; share it through a header",
    r"-G$|--device-debug": "a debugging build's time says nothing",
    r"-l(?!ineinfo$)|--library\b": "name the library in `libraries`",
    r"--?(Xlinker|linker-options)|.*-Wl,": "linker options can replace the calls that are timed",
    r"--?(ccbin|compiler-bindir|run|optf|options-file)|@|.*(plugin|wrapper|specs|=-B)": (
        "it can run a program, or bring in flags that can"
    ),
    r"--?(o|c|E|x|dc|ptx|cubin|shared|output-file)\b": "cuco decides what is built, and where",
}
_REFUSED_VARIABLES = {
    r"LD_LIBRARY_PATH": "name the folder in [build] `library_folders`",
    r"LD_\w+|GCONV_PATH|GLIBC_TUNABLES|\w*_PLUGIN|CUDA_INJECTION\w+|NVTX_INJECTION\w+": (
        "it loads other code into the process that is timed"
    ),
    r"PATH|ENV|BASH_\w+|SHELLOPTS|IFS|PYTHON\w+|NVCC_\w+": "it changes which programs run",
    r"(OMPI|OPAL|ORTE|PRTE|PMIX?|SLURM|SRUN|HYDRA)_\w+": "it belongs to the launcher",
    r"CUDA_LAUNCH_BLOCKING": "a kernel that waits for another rank would then never end",
    r"CUCO_\w+|HOME|TMPDIR|CUDA_(VISIBLE_DEVICES|MODULE_LOADING|DEVICE_MAX_CONNECTIONS)"
    r"|NCCL_(MULTI_RANK_GPU_ENABLE|LSA_TEAM_SIZE|RMA_DISABLE|COMM_ID)": "the harness sets it",
}


def joined(flags: tuple[str, ...]) -> tuple[str, ...]:
    """One word for each, whether it was written "-Xptxas -v", or "-Xptxas", "-v"."""
    words: list[str] = []
    for word in (word for flag in flags for word in _words(flag)):
        if words and (words[-1] in ("-D", "-U") or _TAKES_A_VALUE.fullmatch(words[-1])):
            words[-1] += word if words[-1] in ("-D", "-U") else f"={word}"
        else:
            words.append(word)
    return tuple(words)


def check_flag(flag: str) -> str:
    for pattern, reason in _REFUSED_FLAGS.items():
        is_own_macro = flag.startswith(("-D", "-U")) and "|-D" not in pattern
        if re.match(pattern, flag) and not is_own_macro:
            raise ValueError(f"'{flag}' is refused: {reason}")
    if flag.startswith("-D"):
        check_define(flag[2:])
    elif not any(re.fullmatch(pattern, flag, re.ASCII) for pattern in _ALLOWED):
        raise ValueError(f"'{flag}' is not among the flags known to leave the harness intact")
    return flag


def check_define(text: str) -> str:
    if text.startswith("CUDA_API_PER_THREAD"):
        raise ValueError(f"'{text}' is refused: {_PER_THREAD_STREAM}")
    if not re.fullmatch(_DEFINE, text, re.ASCII):
        raise ValueError(
            f"'{text}' must be NAME or NAME=VALUE, with no comma, $, backslash or backquote, "
            "since nvcc gives it to a shell; define such a macro in a header"
        )
    return text


def check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f"'{name}' is not a variable's name")
    for pattern, reason in _REFUSED_VARIABLES.items():
        if re.fullmatch(pattern, name):
            raise ValueError(f"{name} is refused: {reason}")
    return name


def _words(flag: str) -> list[str]:
    return [flag] if flag.startswith("-D") and "=" in flag and " -" not in flag else flag.split()
