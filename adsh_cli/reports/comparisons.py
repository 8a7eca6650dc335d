"""Statistics that compare rows: differences paired by seed, and mean ranks over data sets."""

import math
from collections import defaultdict
from statistics import fmean, stdev

import pandas as pd

from adsh_cli.reports.model import Cell, Difference, Ranking, Section

CONFIDENCE = 0.95
DIGITS = 9  # Equal scores that were summed in another order must still tie.


def paired_difference(cell: Cell, baseline: Cell) -> Difference | None:
    """Over the seeds that both cells have on the same split, with Student's t interval."""
    ours, theirs = _by_seeds(cell), _by_seeds(baseline)
    differences = [score - theirs[seeds] for seeds, score in ours.items() if seeds in theirs]
    if len(differences) < 2:
        return Difference(differences[0], None, 1) if differences else None
    from scipy import stats  # Slow to import, and most reports need no statistics.

    n, mean = len(differences), fmean(differences)
    margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, n - 1)) * stdev(differences) / math.sqrt(n)
    return Difference(mean, (mean - margin, mean + margin), n)


def _by_seeds(cell: Cell) -> dict[tuple[int, int], float]:
    scores = defaultdict(list)
    for run in cell.scored:
        scores[run.origin.seed, run.origin.split_seed].append(cell.scores[run.id])
    return {seeds: fmean(values) for seeds, values in scores.items()}


def rank_rows(section: Section) -> Ranking | None:
    """Rank over data sets. Columns of one data set are not independent, so together they count once."""
    cells = list(section.scored_cells())
    dataset_of = {cell.column.name: cell.description.dataset for cell in cells}
    if len(set(dataset_of.values())) < 2:
        return None
    means: dict[str, dict[str, float | None]] = defaultdict(dict)
    for cell in cells:
        means[cell.row.label][cell.column.name] = cell.mean
    scores = pd.DataFrame(means)
    # The test needs a full table: drop the columns with gaps or the rows with gaps, whichever keeps more.
    full = (scores.dropna(axis="index"), scores.dropna(axis="columns"))
    usable = [each.round(DIGITS).rank(axis="columns").groupby(dataset_of.get, sort=False).mean() for each in full]
    usable = [each for each in usable if min(each.shape) > 1]
    return friedman(max(usable, key=lambda each: each.size)) if usable else None


def friedman(scores: pd.DataFrame) -> Ranking:
    """Friedman's test, corrected for ties, and Nemenyi's critical difference. Methods are the frame's columns."""
    from scipy import stats

    n, k = scores.shape
    ranks = scores.round(DIGITS).rank(axis="columns", ascending=False)
    centred = ranks.to_numpy() - (k + 1) / 2
    spread = float((centred**2).sum())
    chi_square = (k - 1) * float((centred.sum(axis=0) ** 2).sum()) / spread if spread else 0.0
    quantile = float(stats.studentized_range.ppf(CONFIDENCE, k, math.inf)) / math.sqrt(2)
    return Ranking(
        mean_ranks={str(label): float(rank) for label, rank in ranks.mean().sort_values(kind="stable").items()},
        datasets=list(scores.index),
        chi_square=chi_square,
        p_value=float(stats.chi2.sf(chi_square, k - 1)),
        critical_difference=quantile * math.sqrt(k * (k + 1) / (6 * n)),
    )
