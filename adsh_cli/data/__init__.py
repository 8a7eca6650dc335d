"""Readers for every source, the store of prepared data sets, and long-tailed splits."""
