"""Twin-spheres SVMs for imbalanced tables, as scikit-learn estimators."""

from adsh_cli.spheres.estimators import MMTSVM, MTMMTSVM

__all__ = ["MMTSVM", "MTMMTSVM"]
