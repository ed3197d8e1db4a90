"""What industries, share counts and index weights add on csi300, on the walk-forward folds up to 2021.

python -m benchmarks.side_tables --cache DIRECTORY

Both sets of scores are traded on the same market, with bars alone and the equal-weighted benchmark, so that only the
scores differ. IR is net of the default costs, over the equal-weighted universe.
"""

import numpy as np
import polars as pl

from benchmarks.fold_scores import ATTACHED_DATA, ATTACHED_FIELDS, create_parser, read_folds, update_cache
from benchmarks.strategies import backtest_folds, compute_ir, format_ir_gain
from benchmarks.study import format_bootstrap_interval

DATA_SETS = ("csi300", ATTACHED_DATA)


def main() -> None:
    options = create_parser(__doc__).parse_args()
    update_cache(options.cache, list(DATA_SETS), options.workers)
    rank_ics = []
    for data in DATA_SETS:
        factors = pl.concat(read_folds(options.cache, data, "factors"))
        factors = factors.with_columns(reads_side_table=pl.col("code").str.contains_any(ATTACHED_FIELDS))
        for (is_accepted,), rows in factors.group_by("is_accepted", maintain_order=True):
            kind = "accepted" if is_accepted else "supporting"
            print(f"{data}: {rows.height} {kind} factors, of which {rows['reads_side_table'].sum()} read a side table")
        folds = [fold["rank_ic"].to_numpy() for fold in read_folds(options.cache, data, "rank_ic")]
        print(f"{data}: RankIC by fold", *(f"{np.nanmean(fold):.3f}" for fold in folds))
        rank_ics.append(np.concatenate(folds))
    plain, attached = np.array(rank_ics)[:, None, np.isfinite(rank_ics).all(axis=0)]
    print("metric | bars alone | attached | difference")
    cells = (format_bootstrap_interval(np.mean, values) for values in (plain, attached, attached - plain))
    print("RankIC", *cells, sep=" | ", flush=True)
    for strategy in ("optimizer", "topk"):
        frames = [backtest_folds(options.cache, data, {"strategy": strategy}, "csi300") for data in DATA_SETS]
        cells = (format_bootstrap_interval(compute_ir, frame["excess"].to_numpy()[None]) for frame in frames)
        print(f"IR, {strategy}", *cells, format_ir_gain(*reversed(frames)), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
