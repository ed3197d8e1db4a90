import os
import shutil
from unittest.mock import patch

import polars as pl
import pytest
from support.mechanism_script import generate_mechanism_reply
from support.product import build_campaign_toml
from support.scripted_llm import run_scripted_llm

import alphalode


@pytest.fixture(scope="session")
def campaign_template(small_template, tmp_path_factory):
    directory = tmp_path_factory.mktemp("campaign_home")
    home = shutil.copytree(small_template, directory / "home")
    with (
        patch.dict(os.environ, ALPHALODE_HOME=str(home)),
        alphalode.connect(),
        run_scripted_llm(generate_mechanism_reply) as server,
    ):
        alphalode.export_data("small", directory / "bars.parquet")
        bars = pl.read_parquet(directory / "bars.parquet")
        bars.select("date", "ticker", size=pl.col("volume") * pl.col("close")).write_parquet(directory / "own.parquet")
        common_settings = f'references = "{directory / "own.parquet"}"\nprediction.model = "ridge"'
        alphalode.run(
            build_campaign_toml(
                "first", rounds=2, extra_toml=f'{common_settings}\npreset = "mechanism"\nmodel = {server.table}'
            )
        )
        alphalode.run(build_campaign_toml("second", rounds=2, extra_toml='from = "first"\nmodel = "none"'))
        alphalode.run(
            build_campaign_toml(
                "other",
                rounds=2,
                slots=8,
                extra_toml=f'{common_settings}\npreset = "xalpha"\nadmission.rolling.fit_months = 18',
            )
        )
    return home


@pytest.fixture
def campaign_home(home, campaign_template):
    """A home with `first`, whose LLM server has stopped; `second`, which continues it; and `other`, with another
    preset.
    """
    return shutil.copytree(campaign_template, home, ignore=shutil.ignore_patterns("cache"))
