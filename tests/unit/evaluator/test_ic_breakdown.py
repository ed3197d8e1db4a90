import numpy as np
import pandas as pd
import pytest
from support.factor_markets import INDUSTRIES, create_factor_market, create_trading_market

from alphalode_evaluator.ic_breakdown import IcBreakdown
from alphalode_factors.engine import Sample


@pytest.fixture(scope="module")
def breakdown():
    market = create_trading_market(create_factor_market(), strategy="topk", max_active_weight=0.02)
    sample = Sample.from_panel(market.history.panel, *market.dates[[30, -1]].tolist(), horizon=1)
    return IcBreakdown(sample, market.risk_model.exposures)


def test_volatility_explains_all_of_itself_and_none_of_an_independent_signal(breakdown):
    sample, panel = breakdown.sample, breakdown.sample.panel
    volatility = breakdown.exposures.history.volatility[panel.day, panel.ticker]
    overlaps = [breakdown.explain_by_volatility(breakdown.rank_values(sign * volatility)) for sign in (1, -1)]
    assert [overlap.correlation for overlap in overlaps] == pytest.approx([1, -1])
    assert [overlap.rank_ic_share for overlap in overlaps if overlap.HasField("rank_ic_share")] == pytest.approx([1])
    values = np.random.default_rng(0).normal(0, 0.03, len(panel))
    values[sample.bar] += np.nan_to_num(sample.label)
    overlap = breakdown.explain_by_volatility(breakdown.rank_values(values))
    assert abs(overlap.rank_ic_share) < 0.1
    assert overlap.residual_rank_ic.value > 0.4


def test_groups_equal_pandas_and_locate_a_signal_of_one_industry(breakdown):
    sample, values = breakdown.sample, np.random.default_rng(0).normal(0, 0.01, len(breakdown.sample.panel))
    values[sample.bar] += np.where(sample.ticker % len(INDUSTRIES) == 2, np.nan_to_num(sample.label), 0)
    size = breakdown.exposures.get_style("size")[sample.first_day + sample.day, sample.ticker]
    frame = pd.DataFrame({"value": values[sample.bar], "label": sample.label, "size": size}).groupby(sample.day).rank()
    frame["tercile"] = np.array(["Small", "Mid", "Large"])[((frame["size"] - 1) // 20).astype(int)]
    frame = frame.assign(day=sample.day, industry=np.array(INDUSTRIES)[sample.ticker % len(INDUSTRIES)]).dropna()
    ranks = breakdown.rank_values(values)
    industries = breakdown.split_by_industry(ranks)
    for column, groups in (("industry", industries), ("tercile", breakdown.split_by_size(ranks))):
        daily = frame.groupby([column, "day"]).apply(lambda rows: rows["value"].corr(rows["label"]))
        expected = daily.groupby(column).mean().to_dict()
        assert {group.name: group.rank_ic.value for group in groups} == pytest.approx(expected, abs=1e-3)
    assert industries[0].name == INDUSTRIES[2]
    assert industries[0].rank_ic.low > 0.6 > 0.1 > industries[1].rank_ic.value
