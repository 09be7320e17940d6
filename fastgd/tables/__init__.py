"""Files and frames as numbers. Nothing here imports Numba."""
