"""Linear algebra on batches of matrices. LAPACK factorises; each operator has its derivative beside it."""
