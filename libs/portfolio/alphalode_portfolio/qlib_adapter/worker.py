"""The child process of `runner`: runs job.json in its working directory, and writes account.csv there."""

import json
from pathlib import Path


def main() -> None:
    import numpy as np
    import pandas as pd
    import qlib
    from qlib.backtest import backtest
    from qlib.contrib.strategy import TopkDropoutStrategy

    job = json.loads(Path("job.json").read_text())
    # Only the region "us" has no default price limit that would replace None.
    qlib.init(provider_uri=".", region="us", kernels=1)
    days = pd.to_datetime(Path("calendars/day.txt").read_text().split()[:-1]).rename("datetime")
    symbols = pd.Index(Path("instruments/all.txt").read_text().split()[::3], name="instrument")
    scores = pd.DataFrame(np.load("scores.npy"), index=days, columns=symbols).stack().dropna()
    if isinstance(limits := job["exchange"]["limit_threshold"], list):
        job["exchange"]["limit_threshold"] = tuple(limits)
    metrics, _ = backtest(
        days[1],
        days[-1],
        TopkDropoutStrategy(signal=scores, **job["strategy"]),
        {
            "class": "SimulatorExecutor",
            "module_path": "qlib.backtest.executor",
            "kwargs": {"time_per_step": "day", "generate_portfolio_metrics": True},
        },
        benchmark=pd.Series(0.0, index=days),
        account=job["account"],
        exchange_kwargs=job["exchange"],
    )
    report, positions = metrics["1day"]
    previous_value = report["account"].shift(fill_value=job["account"])
    account = {
        "value": report["account"],
        "fees": report["cost"] * previous_value,
        "traded": report["turnover"] * previous_value,
    }
    holdings = [len(positions[day].get_stock_list()) for day in report.index]
    pd.DataFrame(account, dtype=float).assign(holdings=holdings).to_csv("account.csv", index=False)


if __name__ == "__main__":
    main()
