"""The kernel launches of a plan's calls, once it is known where their values lie."""
