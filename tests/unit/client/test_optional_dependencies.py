import sys

import pytest

import alphalode


def test_quantlab_export_without_zarr_names_the_extra_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(alphalode.BadInput, match=r"alphalode\[quantlab\]"):
        alphalode.export("campaign", "quantlab", tmp_path / "out")
    assert not (tmp_path / "out").exists()
