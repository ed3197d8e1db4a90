"""Solves one day's portfolio problem with PIQP, an interior-point solver of quadratic programs.

Each ticker's trade is split into segments on which the objective is quadratic. Costs leave most segments at 0, so the
solver gets a working set of them, which grows until no other segment would improve the objective.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import piqp
import scipy.sparse
from numpy.typing import NDArray

from alphalode_factors.engine.arrays import Floats
from alphalode_portfolio.risk_model import RiskForecast

Indices = NDArray[np.intp]

BASIS_POINTS = 1e4  # The solver's objective is in basis points of the account.
PERCENT = 100.0  # Its variables are in percent of the account.
# The trade sizes, as weights, at which the marginal impact is exact. It is linear between them.
IMPACT_KNOTS = np.array([0.0, 2e-4, 6e-4, 2e-3, 6e-3, 0.02, 0.06, 0.2])
VIOLATION_PENALTY = 1e3  # In basis points for a violation of 100%: far above the shadow price of a feasible limit.
FEASIBILITY_TOLERANCE = 1e-6
OPTIMALITY_TOLERANCE = 1e-3  # In basis points for a trade of 100%.
MIN_TRADE = 1e-6
MIN_WORKING_SET = 24
MAX_RISK_MULTIPLIER = 1e4
VOLATILITY_TOLERANCE = 0.005  # A binding `max_volatility` is met from below, within this share of it.
MAX_RISK_ITERATIONS = 30


class OptimizationError(Exception):
    """No portfolio meets the limits that the message names, or the solver failed."""

    @classmethod
    def from_limits(cls, names: list[str]) -> Self:
        return cls(f"no portfolio satisfies {' and '.join(names)} and the limits on single stocks")


@dataclass(frozen=True)
class ExposureLimit:
    """Bounds on the active exposure to factor `column` of the risk forecast."""

    name: str
    column: int
    lower: float
    upper: float


@dataclass(frozen=True)
class PortfolioProblem:
    """
    Maximize alpha'w - (risk_aversion / 2) (w - benchmark)' V (w - benchmark) - costs, where with t = w - current the
    costs are buy_rate * sum(max(t, 0)) + sell_rate * sum(max(-t, 0)) + impact'|t|^1.5 + borrow_rate * sum(max(-w, 0)).
    """

    alpha: Floats
    current: Floats
    benchmark: Floats
    risk: RiskForecast
    risk_aversion: float
    buy_rate: float
    sell_rate: float
    impact: Floats
    borrow_rate: float
    lower: Floats
    upper: Floats
    exposure_limits: tuple[ExposureLimit, ...]
    max_traded: float = np.inf  # sum(|t|)
    max_gross: float = np.inf  # sum(|w|)
    max_volatility: float = np.inf  # The daily standard deviation of the active return.


def solve_portfolio(problem: PortfolioProblem) -> Floats:
    """Return the optimal weights, or raise `OptimizationError`."""
    program = _SegmentProgram(problem)
    target = problem.max_volatility * (1 - VOLATILITY_TOLERANCE / 2)
    # A binding `max_volatility` equals a higher risk aversion. Search its log multiplier by the secant method.
    log_multiplier, low, high, slope = 0.0, 0.0, np.inf, -0.4
    previous: tuple[float, float] | None = None
    feasible_weights = None
    for _ in range(MAX_RISK_ITERATIONS):
        weights = program.solve(float(np.exp(log_multiplier)))
        volatility = problem.risk.compute_volatility(weights - problem.benchmark)
        if volatility <= problem.max_volatility:
            if not log_multiplier or volatility >= problem.max_volatility * (1 - VOLATILITY_TOLERANCE):
                return weights
            high, feasible_weights = log_multiplier, weights
        elif log_multiplier >= np.log(MAX_RISK_MULTIPLIER):
            break
        else:
            low = log_multiplier
        error = float(np.log(max(volatility, 1e-12) / target))
        if previous:
            slope = min((error - previous[1]) / (log_multiplier - previous[0]), -1e-3)
        previous = log_multiplier, error
        log_multiplier = min(log_multiplier + min(-error / slope, 2.0), np.log(MAX_RISK_MULTIPLIER))
        if not low < log_multiplier < high:
            log_multiplier = (low + high) / 2
    if feasible_weights is None:
        raise OptimizationError.from_limits(["max_tracking_error", *program.binding_limits])
    return feasible_weights


class _SegmentProgram:
    """The problem in non-negative trade segments, measured from the current weights clipped to their bounds."""

    def __init__(self, problem: PortfolioProblem) -> None:
        self.problem, self.origin = problem, problem.current.clip(problem.lower, problem.upper)
        self.binding_limits: list[str] = []
        self._build_segments()
        self._build_limits()
        self.working_set: Indices | None = None

    def _build_segments(self) -> None:
        problem, origin = self.problem, self.origin
        directions = np.array([1.0, -1.0])[:, None, None]
        # Arrays of direction by ticker by knot. Distances are from `origin`, along the direction.
        forced = np.abs(origin - problem.current)[:, None]
        room = np.array([problem.upper - origin, origin - problem.lower])[:, :, None]
        knots = IMPACT_KNOTS if problem.impact.any() else IMPACT_KNOTS[:1]
        distances = [np.broadcast_to(knots - forced, (2, len(origin), len(knots))), -directions * origin[:, None], room]
        edges = np.sort(np.concatenate(distances, axis=2).clip(0, room), axis=2)
        side, self.tickers, index = np.nonzero(np.diff(edges, axis=2) > 1e-12)
        tickers, self.signs = self.tickers, 1.0 - 2 * side
        start, end = edges[side, tickers, index], edges[side, tickers, index + 1]
        self.widths, self.start_weights = end - start, origin[tickers] + self.signs * start
        is_short = self.start_weights + self.signs * self.widths / 2 < 0
        self.gross_signs = np.where(is_short, -self.signs, self.signs)
        start_impact, end_impact = (
            1.5 * problem.impact[tickers] * np.sqrt(distance + forced[tickers, 0]) for distance in (start, end)
        )
        self.cost_curvatures = (end_impact - start_impact) / self.widths
        self.cost_slopes = (
            np.where(side, problem.sell_rate, problem.buy_rate)
            + start_impact
            - self.signs * (problem.alpha[tickers] + problem.borrow_rate * is_short)
        )

    def _build_limits(self) -> None:
        """Express each limit as a row of bounds on the change from `origin`."""
        problem, limits = self.problem, self.problem.exposure_limits
        self.exposure = (self.origin - problem.benchmark) @ problem.risk.exposures
        self.columns = np.array([limit.column for limit in limits], np.intp)
        rows = [
            (limit.name, limit.lower - self.exposure[limit.column], limit.upper - self.exposure[limit.column])
            for limit in limits
        ]
        sums = []
        for name, room, coefficients in (
            (
                "max_portfolio_turnover",
                problem.max_traded - np.abs(self.origin - problem.current).sum(),
                np.abs(self.signs),
            ),
            ("gross exposure", problem.max_gross - np.abs(self.origin).sum(), self.gross_signs),
        ):
            if np.isfinite(room):
                rows.append((name, -np.inf, room))
                sums.append(coefficients)
        self.sum_rows = np.reshape(sums, (len(sums), len(self.signs)))
        self.names = [row[0] for row in rows]
        self.row_lower, self.row_upper = np.reshape([row[1:] for row in rows], (len(rows), 2)).T
        # A row that `origin` violates gets a penalized slack variable, so that every working set is feasible.
        self.violated_rows = np.flatnonzero((self.row_lower > 0) | (self.row_upper < 0))

    def solve(self, risk_multiplier: float) -> Floats:
        problem, risk = self.problem, self.problem.risk
        specific = problem.risk_aversion * risk.specific_variance[self.tickers]
        active = self.start_weights - problem.benchmark[self.tickers]
        covariance = BASIS_POINTS * problem.risk_aversion * risk.covariance
        factor_gradient = (risk.exposures @ (covariance @ self.exposure))[self.tickers]
        slopes = BASIS_POINTS * (self.cost_slopes / risk_multiplier + self.signs * specific * active)
        slopes += self.signs * factor_gradient
        curvatures = BASIS_POINTS * (self.cost_curvatures / risk_multiplier + specific)
        working_set = self._select_initial_segments(slopes) if self.working_set is None else self.working_set
        while True:
            amounts, factor_prices, row_prices, slacks = self._solve_working_set(
                working_set, slopes[working_set], curvatures[working_set], covariance
            )
            reduced_costs = slopes + self.signs * (risk.exposures @ factor_prices)[self.tickers]
            reduced_costs += row_prices[len(self.columns) :] @ self.sum_rows
            reduced_costs[working_set] = 0.0
            improving = np.flatnonzero(reduced_costs < -OPTIMALITY_TOLERANCE / risk_multiplier)
            if not len(improving):
                break
            best = np.argsort(reduced_costs[improving], kind="stable")[: max(len(working_set), MIN_WORKING_SET)]
            working_set = np.union1d(working_set, improving[best])
        self.working_set = working_set
        if (slacks > FEASIBILITY_TOLERANCE).any():
            raise OptimizationError.from_limits(self._get_limit_names(row_prices, 0.01 * VIOLATION_PENALTY))
        self.binding_limits = [
            name for name in self._get_limit_names(row_prices, 0.1) if name == "max_portfolio_turnover"
        ]
        return self._to_weights(working_set, amounts)

    def _get_limit_names(self, row_prices: Floats, min_price: float) -> list[str]:
        return sorted({self.names[row] for row in np.flatnonzero(np.abs(row_prices) > min_price)})

    def _to_weights(self, working_set: Indices, amounts: Floats) -> Floats:
        problem = self.problem
        trades = np.bincount(self.tickers[working_set], self.signs[working_set] * amounts, len(self.origin))
        weights = (self.origin + trades).clip(problem.lower, problem.upper)
        # An interior point only approaches its bounds.
        weights[(np.abs(weights) < MIN_TRADE) & (problem.lower <= 0) & (problem.upper >= 0)] = 0.0
        return np.where((np.abs(weights - problem.current) < MIN_TRADE) & (weights != 0), problem.current, weights)

    def _select_initial_segments(self, slopes: Floats) -> Indices:
        """Return the cheapest segments of each kind: buying or selling, and opening or closing a position."""
        count, kinds = MIN_WORKING_SET + len(self.origin) // 20, 2 * self.signs + self.gross_signs
        selected = []
        for kind in (-3, -1, 1, 3):
            segments = np.flatnonzero(kinds == kind)
            selected.append(
                segments[np.argpartition(slopes[segments], count)[:count]] if len(segments) > count else segments
            )
        return np.sort(np.concatenate(selected))

    def _solve_working_set(
        self, segments: Indices, slopes: Floats, curvatures: Floats, covariance: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the amounts of `segments`, the marginal cost of each factor, that of each row, and the slacks.

        The variables are the amounts, the slacks, and the changes of the factor exposures.
        """
        exposures = self.problem.risk.exposures[self.tickers[segments]] * self.signs[segments, None]
        segment_count, factor_count = exposures.shape
        slack_count, limit_count = len(self.violated_rows), len(self.columns)
        first_factor = segment_count + slack_count
        equalities = np.hstack([exposures.T, np.zeros((factor_count, slack_count)), -np.eye(factor_count)])
        rows = np.zeros((len(self.names), first_factor + factor_count))
        rows[np.arange(limit_count), first_factor + self.columns] = 1.0
        rows[limit_count:, :segment_count] = self.sum_rows[:, segments]
        rows[self.violated_rows, segment_count + np.arange(slack_count)] = np.where(
            self.row_lower[self.violated_rows] > 0, 1.0, -1.0
        )
        unbounded = np.full(factor_count, np.inf)
        solver = piqp.SparseSolver()
        solver.setup(
            _build_hessian(np.append(curvatures, np.zeros(slack_count)) / PERCENT, covariance / PERCENT),
            np.concatenate([slopes, np.full(slack_count, VIOLATION_PENALTY), np.zeros(factor_count)]),
            _to_sparse(equalities),
            np.zeros(factor_count),
            _to_sparse(rows),
            PERCENT * self.row_lower,
            PERCENT * self.row_upper,
            np.append(np.zeros(first_factor), -unbounded),
            np.concatenate([PERCENT * self.widths[segments], np.full(slack_count, np.inf), unbounded]),
        )
        if (status := solver.solve()) != piqp.PIQP_SOLVED:
            raise OptimizationError(f"the solver stopped with {status.name}")
        result = solver.result
        values = np.array(result.x) / PERCENT
        return values[:segment_count], np.array(result.y), result.z_u - result.z_l, values[segment_count:first_factor]


def _to_sparse(matrix: Floats) -> scipy.sparse.csc_matrix:
    is_nonzero = matrix.T != 0
    pointers = np.append(0, np.cumsum(is_nonzero.sum(axis=1))).astype(np.int32)
    indices = np.nonzero(is_nonzero)[1].astype(np.int32)
    return scipy.sparse.csc_matrix((matrix.T[is_nonzero], indices, pointers), shape=matrix.shape)


def _build_hessian(diagonal: Floats, block: Floats) -> scipy.sparse.csc_matrix:
    """Return the upper triangle of the block-diagonal matrix of diag(`diagonal`) and `block`."""
    is_stored = np.tril(block) != 0
    values = np.append(diagonal, block[is_stored])
    indices = np.append(np.arange(len(diagonal)), len(diagonal) + np.nonzero(is_stored)[1]).astype(np.int32)
    pointers = np.append(np.arange(len(diagonal) + 1), len(diagonal) + np.cumsum(is_stored.sum(axis=1)))
    return scipy.sparse.csc_matrix((values, indices, pointers.astype(np.int32)), shape=(len(pointers) - 1,) * 2)
