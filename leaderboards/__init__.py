"""Benchmark definitions, published figures and measured results. Data only."""
