"""Tracing a model in eval mode into a plan of fused steps over one arena."""
