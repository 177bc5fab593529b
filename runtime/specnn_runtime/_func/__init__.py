"""Functions of functions: Jacobians and their products, `vmap`, and checks by finite differences."""
