"""Loads and caches the panels, samples and factors of a request.

Caches are keyed by content, so they cannot change a result.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, cast

import polars as pl
from cachetools import LRUCache

from alphalode_common.errors import BadInput, convert_to_bad_input
from alphalode_common.storage import snapshots
from alphalode_common.storage.statements import load_statement_fields
from alphalode_common.worker.handlers import WorkerDependencies
from alphalode_factors import ENGINE_VERSION, engine
from alphalode_factors.engine import Panel, Sample
from alphalode_factors.engine.arrays import Floats
from alphalode_factors.engine.panel import PANEL_FORMAT
from alphalode_factors.language import FieldSchema, Node, compile_factor, get_builtin_factors
from alphalode_portfolio import TradingMarket
from alphalode_proto import v1 as pb
from alphalode_research.config.regions import apply_days_per_year
from alphalode_research.config.segments import parse_period
from alphalode_research.config.trading import BacktestConfig, Region

DEFAULT_BASELINE = "alpha158"
_MAX_PANELS_ON_DISK = 12

_panel_cache: LRUCache[tuple[Any, ...], Panel] = LRUCache(3)
_sample_cache: LRUCache[tuple[Any, ...], Sample] = LRUCache(6)
_market_cache: LRUCache[tuple[Any, ...], TradingMarket] = LRUCache(1)
_library_cache: LRUCache[str, pb.Library] = LRUCache(16)
_compile_cached = lru_cache(maxsize=1024)(compile_factor)


@dataclass(frozen=True)
class EvaluationContext:
    """The data and factors that one request's `context` refers to."""

    context: pb.Context
    dependencies: WorkerDependencies

    @property
    def scope(self) -> pb.Scope:
        return self.context.scope

    @property
    def threads(self) -> int:
        return self.dependencies.settings.threads

    @property
    def last_mining_day(self) -> date:
        segments = self.scope.segments
        return parse_period(segments.confirmation if segments.HasField("confirmation") else segments.train)[1]

    def get_panel(self, until: date) -> Panel:
        """Return the bars up to `until`, memory-mapped from disk so that replicas on one machine share pages."""
        snapshot = self.scope.snapshot
        sources = f"{snapshot.bars} {snapshot.members} {snapshot.benchmark}"
        key = hashlib.sha256(f"{ENGINE_VERSION} {PANEL_FORMAT} {sources} {until}".encode()).hexdigest()
        # Different reports can give the same daily columns.
        cache_key = (key, *(message.SerializeToString() for message in (*snapshot.tables, *snapshot.columns)))
        if cache_key not in _panel_cache:
            directory = self.dependencies.settings.home / "cache" / "panels" / key
            if not directory.is_dir():
                market = snapshots.load_snapshot(self.dependencies.blobs, snapshot)
                bars = market.bars.filter(pl.col("date") <= until)
                _save_panel(Panel.from_market(replace(market, bars=bars)), directory)
            directory.touch()
            statements = load_statement_fields(partial(snapshots.get_frame, self.dependencies.blobs), snapshot)
            _panel_cache[cache_key] = replace(Panel.from_directory(directory), statements=statements)
        return _panel_cache[cache_key]

    def get_trading_market(self, until: date, settings: BacktestConfig) -> TradingMarket:
        snapshot = self.scope.snapshot
        settings = apply_days_per_year(settings, snapshot.days_per_year)
        key = (snapshot.SerializeToString(), until, settings)
        if key not in _market_cache:
            blobs, panel = self.dependencies.blobs, self.get_panel(until)
            membership, benchmark, index_weights, st_intervals = (
                snapshots.get_optional_frame(blobs, name)
                for name in (snapshot.members, snapshot.benchmark, snapshot.weights, snapshot.st)
            )
            _market_cache[key] = TradingMarket.from_panel(
                panel, membership, benchmark, cast(Region, snapshot.market), settings,
                index_weights=index_weights, st_intervals=st_intervals,
            )  # fmt: skip
        return _market_cache[key]

    def get_sample(self, period: pb.Period, until: date | None = None) -> Sample:
        """Return the sample of `period` on the bars up to `until`, by default `last_mining_day`.

        Only samples without `until` are cached, because every sample copies its bars.
        """
        panel = self.get_panel(until or self.last_mining_day)
        key = (panel, *parse_period(period), self.scope.horizon, tuple(self.scope.neutralise))
        with convert_to_bad_input():
            if until:
                return Sample.from_panel(*key)
            if key not in _sample_cache:
                _sample_cache[key] = Sample.from_panel(*key)
        return _sample_cache[key]

    def compile_graph(self, code: str, *, strict: bool = False) -> Node:
        return _compile_cached(code, FieldSchema.from_message(self.scope.snapshot), strict=strict)

    def load_factor(self, factor: pb.Factor, panel: Panel, *, strict: bool = False) -> engine.Factor:
        """Return the graph of `factor`, or its stored values aligned to the bars of `panel`."""
        if not factor.values:
            return self.compile_graph(factor.code, strict=strict)
        frame = snapshots.get_frame(self.dependencies.blobs, factor.values, ["date", "ticker", factor.column])
        try:
            return engine.align_to_bars(
                panel, frame.select("date", _normalize_tickers(frame["ticker"], panel), value=frame[factor.column])
            )
        except ValueError as error:
            raise BadInput(f"the values of {factor.name}: {error}") from None

    def load_factors(self, factors: Sequence[pb.Factor], panel: Panel) -> list[engine.Factor]:
        return [self.load_factor(factor, panel) for factor in factors]

    def compute_bar_values(self, factor: engine.Factor, panel: Panel) -> Floats:
        return engine.evaluate_graphs(panel, [factor], self.threads)[0] if isinstance(factor, Node) else factor

    def store_values(self, values: Floats, panel: Panel) -> str:
        """Store `values` as a blob of date, ticker and value for the client to fetch, and return its name."""
        frame = panel.get_keys().with_columns(pl.Series("value", values, nan_to_null=True))
        return snapshots.put_frame(self.dependencies.blobs, "transit", frame)

    @property
    def library(self) -> pb.Library:
        if (name := self.context.library) not in _library_cache:
            _library_cache[name] = pb.Library.FromString(self.dependencies.blobs.get_path(name).read_bytes())
        return _library_cache[name]

    @property
    def baseline_factors(self) -> list[pb.Factor]:
        """The prediction model's baseline: the campaign's references, by default Alpha158."""
        return list(self.library.references) or list_builtin_factors(DEFAULT_BASELINE)


def clear_sample_cache() -> None:
    _sample_cache.clear()


def list_builtin_factors(name: str) -> list[pb.Factor]:
    return [pb.Factor(name=source.name, code=source.code) for source in get_builtin_factors(name)]


def _normalize_tickers(tickers: pl.Series, panel: Panel) -> pl.Series:
    """Return `tickers` as `panel` spells them, ignoring letter case and the leading zeros that a numeric column
    loses.
    """

    def to_match_key(ticker: str) -> str:
        return ticker.strip().upper().lstrip("0")

    panel_tickers, tickers_by_key = set(panel.tickers), {to_match_key(ticker): ticker for ticker in panel.tickers}
    unmatched = (ticker for ticker in tickers.unique().drop_nulls() if ticker not in panel_tickers)
    replacements = {
        ticker: tickers_by_key[to_match_key(ticker)] for ticker in unmatched if to_match_key(ticker) in tickers_by_key
    }
    return tickers.replace(replacements) if replacements else tickers


def _save_panel(panel: Panel, directory: Path) -> None:
    """Write `panel` to `directory` atomically, even on a power failure or a race between replicas."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # Another replica is also evicting panels.
        for stale_directory in sorted(directory.parent.iterdir(), key=os.path.getmtime)[:-_MAX_PANELS_ON_DISK]:
            shutil.rmtree(stale_directory)
    temporary_directory = Path(tempfile.mkdtemp(dir=directory.parent))
    try:
        panel.save_to(temporary_directory)
        for path in temporary_directory.iterdir():
            with path.open("rb") as file:
                os.fsync(file.fileno())
        with suppress(OSError):
            temporary_directory.rename(directory)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)
