"""Compiles kernels with numba, and keeps them between runs. It knows nothing of cards."""
