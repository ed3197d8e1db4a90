"""Example workflow in Python, from a frame of bars to the last day's ranking.

It runs as a script, or cell by cell in a notebook:

`ALPHALODE_HOME=$(mktemp -d) python examples/research.py`
"""

import tempfile
from pathlib import Path

import polars as pl

import alphalode

MY_FACTORS = """
def reversal(df):
    return -df["close"].pct_change(5)

def calm(df):
    return -df["ret_1"].rolling(20).std()
"""

CAMPAIGN = """
name = "example"
data = "example"
references = "classic"
rounds = 3

[segments]
train = [2010-07-01, 2014-12-31]
confirmation = [2015-01-01, 2016-12-31]
validation = [2017-01-01, 2017-12-31]
holdout = [2018-01-01, 2018-12-31]

[prediction]
model = "ridge"

[backtest]
top = 10
drop = 1
"""


def simulate_bars(output_directory: Path) -> pl.DataFrame:
    """Return simulated bars for 2010 to 2019 (date, ticker, open, high, low, close, volume).

    Replace them with your own.
    """
    alphalode.simulate("made-up", seed=1, members=80, years=10, effects=3, rank_ic=0.08)
    alphalode.export_data("made-up", output_directory / "bars.parquet")
    return pl.read_parquet(output_directory / "bars.parquet")


def run_research(bars: object, output_directory: Path) -> pl.DataFrame:
    """Mine, validate and export factors on `bars`, a polars or pandas frame, and return the last day's scores."""
    with alphalode.connect():  # All calls share one embedded curator.
        alphalode.import_data(bars, "example")
        print(alphalode.evaluate(MY_FACTORS, "example", last="2014-12-31").select("name", "rank_ic", "t"))

        alphalode.run(CAMPAIGN)
        print(alphalode.ledger("example").filter(status="accepted").select("trial", "name", "partial_t"))

        validation = alphalode.validate("example")
        print(validation["verdict"], validation.contributions.select("trial", "rank_ic", "drop_one", "add_one"))
        keep = validation.contributions.filter(pl.col("add_one") > 0)["trial"].to_list()

        holdout = alphalode.holdout("example", keep)
        print(holdout.years.select("model", "year", "rank_ic", "cumulative_net", "ir_members"))
        print(holdout.daily.select("date", "rank_ic", "value").tail())

        print(alphalode.predict("example", drift=True).select("name", "rank_ic", "days"))
        print(alphalode.export("example", "pandas", output_directory / "factors", keep)["path"])
        return alphalode.predict("example")


if __name__ == "__main__":
    temporary_directory = Path(tempfile.mkdtemp(prefix="alphalode-example-"))
    print(run_research(simulate_bars(temporary_directory), temporary_directory).head(10))
