"""A factor's RankIC within industries and size terciles, and the part of it that the volatility style explains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alphalode_evaluator.estimates import estimate_mean
from alphalode_factors import engine
from alphalode_factors.engine import MIN_MEMBERS, Sample
from alphalode_factors.engine.arrays import Floats, Indices, stable_cached_property
from alphalode_portfolio.exposures import FactorExposures
from alphalode_proto import v1 as pb

SIZE_TERCILES = ("Small", "Mid", "Large")
MIN_GROUP_MEMBERS = 5


@dataclass(frozen=True, eq=False)
class IcBreakdown:
    """`exposures` must be of the panel of `sample`. Ranks are by member-day, over that day's constituents."""

    sample: Sample
    exposures: FactorExposures

    def rank_values(self, values: Floats) -> Floats:
        """Return twice the ranks of `values`, which has one value for each bar; 0 for a missing value."""
        [ranks] = (grid.reshape(-1)[self.sample.cell] for grid in engine.rank_factors(self.sample, [values]))
        return ranks.astype(float)

    def explain_by_volatility(self, ranks: Floats) -> pb.VolatilityOverlap:
        """Regress `ranks` on volatility's each day. The fit's part of the RankIC is a product of two correlations."""
        sample, volatility, label = self.sample, self._volatility_ranks, self._label_ranks
        rows = (ranks > 0) & (label > 0)
        rank_ic, correlation, volatility_ic = (
            _correlate_by_cell(first[rows], second[rows], sample.day[rows], len(sample.dates), MIN_MEMBERS)
            for first, second in ((ranks, label), (ranks, volatility), (volatility, label))
        )
        explained = np.where(np.isnan(rank_ic), np.nan, np.nan_to_num(correlation * volatility_ic))
        total, part = estimate_mean(rank_ic, sample.horizon), estimate_mean(explained, sample.horizon)
        return pb.VolatilityOverlap(
            correlation=estimate_mean(correlation, sample.horizon).value,
            rank_ic_share=part.value / total.value if total.value > 0 else None,
            residual_rank_ic=estimate_mean(rank_ic - explained, sample.horizon),
        )

    def split_by_size(self, ranks: Floats) -> list[pb.GroupSkill]:
        return self._split_by_group(ranks, self._size_terciles, SIZE_TERCILES)

    def split_by_industry(self, ranks: Floats) -> list[pb.GroupSkill]:
        if not (names := self.exposures.industries):
            return []
        codes = self.exposures.industry_codes[self.sample.first_day + self.sample.day, self.sample.ticker]
        return sorted(self._split_by_group(ranks, codes, names), key=lambda group: -group.rank_ic.value)

    def _split_by_group(self, ranks: Floats, codes: Indices, names: Sequence[str]) -> list[pb.GroupSkill]:
        """Omit the groups that never have MIN_GROUP_MEMBERS. A negative code is no group."""
        sample, day_count = self.sample, len(self.sample.dates)
        rows = (ranks > 0) & (self._label_ranks > 0) & (codes >= 0)
        used_codes = np.flatnonzero(np.bincount(codes[rows]))
        cells = np.searchsorted(used_codes, codes[rows]) * day_count + sample.day[rows]
        correlations = _correlate_by_cell(
            ranks[rows], self._label_ranks[rows], cells, len(used_codes) * day_count, MIN_GROUP_MEMBERS
        )
        return [
            pb.GroupSkill(name=names[int(code)], rank_ic=estimate_mean(daily, sample.horizon))
            for code, daily in zip(used_codes, correlations.reshape(-1, day_count), strict=True)
            if np.isfinite(daily).any()
        ]

    @stable_cached_property
    def _label_ranks(self) -> Floats:
        return self.sample.label_ranks.reshape(-1)[self.sample.cell].astype(float)

    @stable_cached_property
    def _volatility_ranks(self) -> Floats:
        panel = self.sample.panel
        return self.rank_values(self.exposures.history.volatility[panel.day, panel.ticker])

    @stable_cached_property
    def _size_terciles(self) -> Indices:
        sample, panel = self.sample, self.sample.panel
        ranks = self.rank_values(self.exposures.get_style("size")[panel.day, panel.ticker].astype(float))
        return np.asarray(len(SIZE_TERCILES) * (ranks - 1) // (2 * np.diff(sample.offsets)[sample.day]), np.int32)


def _correlate_by_cell(first: Floats, second: Floats, cells: Indices, cell_count: int, min_count: int) -> Floats:
    """Return the correlation of two integer series in each cell; NaN with under `min_count` rows or no variance."""
    counts = np.bincount(cells, minlength=cell_count)
    first_sum, second_sum, products, first_squares, second_squares = (
        np.bincount(cells, values, cell_count) for values in (first, second, first * second, first**2, second**2)
    )
    variances = (counts * first_squares - first_sum**2) * (counts * second_squares - second_sum**2)
    is_valid = (counts >= min_count) & (variances > 0)
    return np.asarray((counts * products - first_sum * second_sum) / np.sqrt(np.where(is_valid, variances, np.nan)))
