"""The hand-written half of specnn. Only `specnn_runtime.kit` is public."""
