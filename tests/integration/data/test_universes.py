"""Index weights, ST intervals, status flags and further universes, through the ingest service's handlers."""

from datetime import date, timedelta
from types import SimpleNamespace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from alphalode_common.errors import BadInput
from alphalode_common.storage import snapshots
from alphalode_common.storage.blobs import LocalBlobStore
from alphalode_ingest.app import handle_attach_table, handle_import_bars
from alphalode_ingest.market_data import BadDataError
from alphalode_proto import v1 as pb

OPEN_END = date(2099, 12, 31)
DATE, TICKER = pl.col("date"), pl.col("ticker")
WEIGHTS = "trade_date,con_code,weight\n20240304,s00,60\n20240304,S01,39.9\n20240318,S01,50\n20240318,S02,50\n"


class DataSet:
    """One data set that the ingest handlers change as the curator would have them do."""

    def __init__(self, directory):
        self.dependencies = SimpleNamespace(blobs=LocalBlobStore(directory))
        self.imported = None

    def upload(self, table):
        text = table if isinstance(table, str) else table.write_csv()
        return [pb.File(name="table.csv", blob=self.dependencies.blobs.put_blob("transit", [text.encode()]))]

    def import_bars(self, bars):
        request = pb.ImportBars(files=self.upload(bars))
        if self.imported:
            request.onto.CopyFrom(self.imported.snapshot)
            request.stored_warnings.extend(self.imported.report.warnings)
        self.imported = handle_import_bars(pb.Task(import_bars=request), pb.Context(), self.dependencies)
        return self

    def attach(self, table, role, append=False, replace=False, **options):
        request = pb.AttachTable(
            files=self.upload(table),
            options=pb.AttachOptions(role=role, **options),
            append=append,
            replace=replace,
            onto=self.imported.snapshot,
            stored_report=self.imported.report,
        )
        self.imported = handle_attach_table(pb.Task(attach_table=request), pb.Context(), self.dependencies)
        return self

    @property
    def market(self):
        return snapshots.load_snapshot(self.dependencies.blobs, self.imported.snapshot)


@pytest.fixture
def data_set(tmp_path, universe):
    return DataSet(tmp_path).import_bars(universe.filter(date(2024, 3, 22) >= DATE))


def test_weights_are_rescaled_and_extended_by_date(data_set):
    assert data_set.attach(WEIGHTS, "weights").market.weights.rows() == [
        (date(2024, 3, 4), "S00", pytest.approx(60 / 99.9)),
        (date(2024, 3, 4), "S01", pytest.approx(39.9 / 99.9)),
        (date(2024, 3, 18), "S01", 0.5),
        (date(2024, 3, 18), "S02", 0.5),
    ]
    newer = "date,ticker,weight\n2024-03-18,S03,1\n2024-03-20,S04,1\n"
    with pytest.raises(BadInput, match="--append to add rows, or --replace"):
        data_set.attach(newer, "weights")
    assert data_set.attach(newer, "weights", append=True).market.weights["ticker"].to_list() == [
        "S00", "S01", "S03", "S04"
    ]  # fmt: skip
    assert data_set.attach(newer, "weights", replace=True).market.weights.height == 2
    assert data_set.imported.report.weights


@pytest.mark.parametrize(
    ("table", "role", "options", "message"),
    [
        (WEIGHTS.replace("39.9", "9.9"), "weights", {}, r"sum to 1 or 100: table.csv row 2 \(69.9 on 2024-03-04\)"),
        (WEIGHTS.replace("39.9", "-1"), "weights", {}, "row 3: the weight is negative"),
        (WEIGHTS.replace("39.9", "high"), "weights", {}, "row 3: the weight is not a number"),
        (WEIGHTS.replace("20240318,S02", "20241318,S02"), "weights", {}, "row 5: the date is not valid"),
        (WEIGHTS + "20240318,S02,3\n", "weights", {}, "Weights conflict"),
        ("ticker,weight\nS00,1\n", "weights", {}, "no column is named date"),
        ("date,ticker,weight\n2024-03-04,XYZ,1\n", "weights", {}, "No ticker of the table has bars"),
        (WEIGHTS, "weights", {"universe": "u"}, "has no universe 'u'"),
        (WEIGHTS, "weights", {"lag_days": 1}, "--lag-days does not apply to --as weights"),
        (WEIGHTS, "universe", {}, "needs --universe"),
        (WEIGHTS, "index", {}, "--as must be weights, st or universe"),
        ("ticker\nS00\nS01\n", "st", {}, "has no dates"),
        ("date,ticker,isST\n2024-03-04,S00,2\n", "st", {}, "row 2: the ST flag '2'"),
        ("ticker,start,end\nS00,2010-01-01,2011-01-01\n", "universe", {"universe": "u"}, "No member of u has a bar"),
    ],
)
def test_invalid_table_is_rejected(data_set, table, role, options, message):
    with pytest.raises(BadInput, match=message):
        data_set.attach(table, role, **options)


def test_tables_persist_and_match_new_tickers_after_an_append(data_set, universe):
    data_set.attach(WEIGHTS.replace("S02", "new"), "weights").attach("ticker,start,end\nS00,2024-03-06,\n", "st")
    data_set.attach("ticker,start,end\nS01,,2024-03-25\nnew,,2024-03-25\n", "universe", universe="u")
    data_set.attach("date,ticker,weight\n2024-03-04,S01,1\n", "weights", universe="u")
    data_set.attach("date,ticker,size\n2024-03-04,S01,1\n", "")
    newer = universe.filter(date(2024, 3, 22) < DATE)
    market = data_set.import_bars(newer.with_columns(TICKER.replace("S11", "NEW"))).market
    assert market.weights["ticker"].to_list() == ["S00", "S01", "NEW", "S01"]
    assert market.st.rows() == [("S00", date(2024, 3, 6), OPEN_END)]
    assert market.universes["u"].members["ticker"].to_list() == ["NEW", "S01"]
    assert market.universes["u"].weights.rows() == [(date(2024, 3, 4), "S01", 1.0)]
    assert any(text.startswith("The universe u ends on 2024-03-25") for text in data_set.imported.report.warnings)

    data_set.attach("ticker,start,end\nS02,2024-01-01,\n", "universe", universe="u", append=True)
    assert data_set.market.universes["u"].members.row(-1) == ("S02", date(2024, 3, 26), OPEN_END)
    assert not any(text.startswith("The universe") for text in data_set.imported.report.warnings)
    data_set.attach("ticker,start,end\nS00,2024-03-06,2024-03-27\n", "st", append=True)
    assert data_set.market.st.rows() == [("S00", date(2024, 3, 6), date(2024, 3, 27))]


def test_appended_st_list_ends_the_intervals_of_absent_tickers(data_set):
    data_set.attach("date,ticker\n2024-03-04,S00\n2024-03-04,S01\n", "st")
    assert data_set.attach("date,ticker\n2024-03-11,S01\n", "st", append=True).market.st.rows() == [
        ("S00", date(2024, 3, 4), date(2024, 3, 10)),
        ("S01", date(2024, 3, 4), OPEN_END),
    ]


def test_weights_follow_a_reused_symbol(tmp_path, universe):
    earlier = universe.with_columns(DATE - timedelta(weeks=4 * 52))
    weights = "date,ticker,weight\n2020-03-10,S00,1\n2024-03-05,S00,1\n"
    market = DataSet(tmp_path).import_bars(pl.concat([earlier, universe])).attach(weights, "weights").market
    assert market.weights["ticker"].to_list() == ["S00~2020", "S00"]


def test_status_flags_become_intervals_and_suspensions_but_no_fields(load, universe):
    is_st = (TICKER == "S00") & (DATE.is_between(date(2024, 3, 6), date(2024, 3, 8)) | (date(2024, 4, 4) <= DATE))
    is_filled, is_halted = ((ticker == TICKER) & (date(2024, 3, 12) == DATE) for ticker in ("S01", "S02"))
    values = pl.col("open", "high", "low", "close", "volume")
    bars = universe.with_columns(
        pl.when(is_filled).then(values.shift()).otherwise(values),
        isST=is_st.cast(pl.Int8),
        tradestatus=(~is_filled & ~is_halted).cast(pl.Int8),
    )
    market, report = load(bars, field=["isST", "tradestatus"])
    assert market.st.rows() == [("S00", date(2024, 3, 6), date(2024, 3, 10)), ("S00", date(2024, 4, 4), OPEN_END)]
    assert_frame_equal(market.bars, universe.filter(~is_filled))
    assert (report.fields, report.st) == ([], True)
    with pytest.raises(BadDataError, match="--column is_st="):
        load(bars.with_columns(isST=7))
    assert load(bars.with_columns(isST=7), column=["is_st="])[0].st is None


def test_flag_that_is_a_stored_field_stays_one(load, universe):
    bars = universe.with_columns(isST=1.0)
    stored, _ = load(bars.filter(date(2024, 3, 22) >= DATE), field=["isST"], column=["isST=isST"])
    assert_frame_equal(load(bars.filter(date(2024, 3, 22) < DATE), onto=stored)[0].bars, bars)


@pytest.mark.parametrize("seed", range(4))
def test_rows_after_a_day_change_nothing_up_to_that_day(tmp_path, universe, seed):
    """Compare all rows with the rows up to a day, and with those rows followed by an append of the rest."""
    days = universe["date"].unique().sort()
    cutoff = days[5 + 4 * seed]

    def draw(salt, modulus):
        return pl.struct("date", "ticker").hash(10 * seed + salt) % modulus

    bars = universe.with_columns(isST=draw(0, 4) == 0).filter(draw(1, 10) > 0)
    lists = universe.filter(DATE.is_in(days[::4].implode()), draw(2, 3) > 0).select("date", "ticker")
    weights = lists.with_columns(weight=1e5 * (1 + draw(3, 9)))

    def add_rows(data_set, condition, append=False):
        data_set.import_bars(bars.filter(condition)).attach(weights.filter(condition), "weights", append)
        return data_set.attach(lists.filter(condition), "universe", append, universe="u").market

    def expand(market, until):
        def list_days(intervals):
            pairs = days.filter(days <= until).to_frame().join(intervals, how="cross")
            return pairs.filter(DATE.is_between("start", "end")).select("date", "ticker").sort("date", "ticker").rows()

        weights = market.weights.filter(until >= DATE).rows()
        return weights, list_days(market.st), list_days(market.universes["u"].members)

    complete, data_set = add_rows(DataSet(tmp_path), pl.lit(True)), DataSet(tmp_path)
    assert all(expand(complete, cutoff))
    assert expand(add_rows(data_set, cutoff >= DATE), cutoff) == expand(complete, cutoff)
    assert expand(add_rows(data_set, cutoff < DATE, append=True), days[-1]) == expand(complete, days[-1])
