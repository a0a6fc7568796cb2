"""Benchmarks. docs/benchmarks.md has their commands and their current figures."""
