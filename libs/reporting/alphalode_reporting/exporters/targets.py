"""One writer for each export target.

Names and free text enter generated code only as identifiers and string literals.
"""

import builtins
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import polars as pl

from alphalode_factors.ir.graph import walk_graph
from alphalode_factors.ir.operators import OPERATORS, Axis
from alphalode_factors.language import Node, compute_lookback, get_used_fields, to_kunquant, to_pandas, to_qlib
from alphalode_factors.printers.pandas import format_docstring, to_identifier
from alphalode_reporting.exporters.file_names import make_file_stems

ManifestEntry = dict[str, Any]
EXPRESSIONS_FILE = "factors.txt"
UNBOUNDED_WARMUP_BARS = 25_000  # About 100 years.
_MAX_NAME_LENGTH = 60
# An exported file would shadow a module of its name, and an exported function a name that its code uses.
_RESERVED_NAMES = {
    *map(str.lower, (*sys.stdlib_module_names, *dir(builtins))),
    *("numpy", "pandas", "polars", "xarray", "zarr", "scipy", "qlib", "kunquant", "quantlab", "alphalode"),
    *("df", "xr", "kq", "builder", "constantop", "output", "rank", "function", "factor", "factors", "config"),
    *("date", "ticker", "timestamp", "symbol", "member", "con", "prn", "aux", "nul"),
    *("path", "exported", "basefactorconfig", "self", "inputs", "panel", "bars", "each", "values", "grid"),
}


class FactorExport(NamedTuple):
    name: str
    graph: Node  # Sign-adjusted.
    docstring: str
    load_values: Callable[[], pl.DataFrame]  # Returns date, ticker and value for every bar.


class ExportTarget(NamedTuple):
    write_factor: Callable[[Path, FactorExport], ManifestEntry]  # Raises before writing if the factor is inexpressible.
    needs_values: bool = False
    write_index: Callable[[Path, Sequence[ManifestEntry]], object] = lambda output_directory, entries: None
    required_module: str = ""  # An optional dependency, which the extra with the target's name installs.


def make_module_names(names: Sequence[str]) -> list[str]:
    """Return a valid function, module and file name for each of `names`. The results are unique, ignoring case."""
    identifiers = (to_identifier(name[:_MAX_NAME_LENGTH]) for name in names)
    return make_file_stems([f"factor_{name}" if name.lower() in _RESERVED_NAMES else name for name in identifiers])


def _write_text_file(output_directory: Path, file_name: str, text: str) -> ManifestEntry:
    (output_directory / file_name).write_text(text, encoding="utf-8")
    return {"file": file_name}


def _is_cross_sectional(graph: Node) -> bool:
    return any(OPERATORS[step.op].axis is Axis.DAY for step in walk_graph([graph]))


def _export_pandas(output_directory: Path, factor: FactorExport) -> ManifestEntry:
    code = to_pandas(factor.graph, factor.name, factor.docstring, standalone=True)
    return _write_text_file(output_directory, f"{factor.name}.py", code) | {
        "cross_sectional": _is_cross_sectional(factor.graph)
    }


def _export_qlib(_: Path, factor: FactorExport) -> ManifestEntry:
    return {"file": EXPRESSIONS_FILE, "expression": to_qlib(factor.graph)}


def _write_expression_list(output_directory: Path, entries: Sequence[ManifestEntry]) -> ManifestEntry:
    return _write_text_file(
        output_directory, EXPRESSIONS_FILE, "".join("{name} = {expression}\n".format_map(entry) for entry in entries)
    )


def _export_kunquant(output_directory: Path, factor: FactorExport) -> ManifestEntry:
    code = f"{format_docstring(factor.docstring)}\n\n{to_kunquant(factor.graph, factor.name)}"
    return _write_text_file(output_directory, f"{factor.name}.py", code) | {
        "inputs": sorted(get_used_fields(factor.graph))
    }


def _export_parquet(output_directory: Path, factor: FactorExport) -> ManifestEntry:
    factor.load_values().write_parquet(output_directory / (file_name := f"{factor.name}.parquet"))
    return {"file": file_name}


def _export_quantlab(output_directory: Path, factor: FactorExport) -> ManifestEntry:
    """Export `factor` as a plain quantlab `Factor` that wraps the pandas function.

    quantlab's KunQuant factor type is not used, because it computes in float32 and counts suspended days.
    """
    imports, _, functions = to_pandas(factor.graph, factor.name, factor.docstring, standalone=True).partition("\n\n\n")
    lookback_bars = compute_lookback(factor.graph)
    code = Template(files(__package__).joinpath("quantlab.txt").read_text(encoding="utf-8")).substitute(
        imports=imports,
        functions=functions,
        name=factor.name,
        columns=sorted({"close", *get_used_fields(factor.graph)}),
        # quantlab's calendar counts suspended days, which have no bar, so the warm-up needs a margin.
        warmup=UNBOUNDED_WARMUP_BARS if lookback_bars is None else 2 * lookback_bars + 250,
        computed=f"{factor.name}(bars)"
        if _is_cross_sectional(factor.graph)
        else f'pd.concat([{factor.name}(each) for _, each in bars.groupby(level="ticker")])',
    )
    _write_zarr_store(output_directory / (store := f"{factor.name}.zarr"), factor.name, factor.load_values())
    return _write_text_file(output_directory, f"{factor.name}.py", code) | {"store": store}


def _write_zarr_store(path: Path, name: str, values: pl.DataFrame) -> None:
    """Write `values` in quantlab's format: xarray's Zarr layout, day by symbol, with the date range in a sidecar
    file.
    """
    import numpy as np
    import zarr

    dates, tickers = values["date"].unique().sort(), values["ticker"].unique().sort()
    grid = np.full((len(dates), len(tickers)), np.nan)
    grid[dates.search_sorted(values["date"]), tickers.search_sorted(values["ticker"])] = values["value"].to_numpy()
    calendar = {"units": "days since 1970-01-01", "calendar": "proleptic_gregorian"}
    arrays: Mapping[str, tuple[Any, dict[str, Any]]] = {
        "timestamp": (dates.cast(pl.Int64).to_numpy(), {"_ARRAY_DIMENSIONS": ["timestamp"], **calendar}),
        "symbol": (np.array(tickers.to_list(), np.dtypes.StringDType()), {"_ARRAY_DIMENSIONS": ["symbol"]}),
        name: (grid, {"_ARRAY_DIMENSIONS": ["timestamp", "symbol"]}),
    }
    group = zarr.open_group(path, mode="w", zarr_format=2)
    for key, (array, attributes) in arrays.items():
        fill_value = np.nan if key == name else None
        group.create_array(
            key, data=array, chunks=(512, 1024)[: array.ndim], attributes=attributes, fill_value=fill_value
        )
    zarr.consolidate_metadata(path, zarr_format=2)
    _write_text_file(
        path.parent, f"{path.name}.range.json", json.dumps({"start": str(dates[0]), "end": str(dates[-1])})
    )


TARGETS = {
    "pandas": ExportTarget(_export_pandas),
    "qlib": ExportTarget(_export_qlib, write_index=_write_expression_list),
    "kunquant": ExportTarget(_export_kunquant),
    "quantlab": ExportTarget(_export_quantlab, needs_values=True, required_module="zarr"),
    "parquet": ExportTarget(_export_parquet, needs_values=True),
}
