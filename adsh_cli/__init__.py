"""Experiments on class-imbalanced images and tables."""
