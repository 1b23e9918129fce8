"""Compilation, SIMD, threads, and the numba kernels that several methods share."""
