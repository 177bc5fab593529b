"""The backward pass under `create_graph`, whose own steps are recorded. It is loaded on first use."""
