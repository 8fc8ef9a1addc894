"""The published Bethe-Hessian methods and their classical relatives, on the tracker's own solver."""
