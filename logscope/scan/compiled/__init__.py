"""The numba engine. Importing any of this imports numba, which small inputs never do."""
