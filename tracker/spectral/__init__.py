"""Bethe-Hessian operators and the warm-started eigensolver."""
