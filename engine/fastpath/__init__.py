"""The fast path: analyses a host-driven program, marks its blocks and converts it by rule."""
