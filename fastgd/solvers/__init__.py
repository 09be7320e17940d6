"""Solvers: generators that ask a source for sums and epochs, and yield a ``Report`` as they go."""
