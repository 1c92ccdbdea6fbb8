"""Writing candidates: the lowering from a directive to CUDA."""
