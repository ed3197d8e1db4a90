"""Checks that each exported factor computes the values in its store.

Run it in the export directory, with an interpreter that has quantlab.
"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from quantlab.dataset.memory import FrameDataset

sys.path.insert(0, ".")
bars = pd.read_parquet(sys.argv[1])
dataset = FrameDataset(bars, columns={"date": "timestamp", "ticker": "symbol"})
first, last, extension_date = sys.argv[2:]
for entry in json.loads(Path("factors.json").read_bytes())["factors"]:
    name = entry["name"]
    factor = importlib.import_module(name).Exported.on(dataset)
    stored, computed = factor.read(first, last)[name], factor.compute(first, last)[name]
    assert stored.notnull().mean() > 0.2
    np.testing.assert_allclose(computed.sel(symbol=stored.symbol), stored, rtol=1e-6, atol=1e-9)
    assert factor.extend(extension_date).read(extension_date, extension_date)[name].notnull().any()
    print("equal:", name)
