"""Plots. Each function returns a Matplotlib figure, and saves it if given `out`."""
