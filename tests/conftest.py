import os
import shutil

import pytest
from hypothesis import HealthCheck, settings
from support.product import import_csi300
from support.shared_data import ROOT, SHARED

import alphalode

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# Isolate the tests from the developer's own curator.
for name in [name for name in os.environ if name.startswith("ALPHALODE_")]:
    del os.environ[name]
os.environ["ALPHALODE_QLIB_DIRECTORY"] = str(ROOT / ".tools" / "qlib")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty ALPHALODE_HOME."""
    monkeypatch.setenv("ALPHALODE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def _create_template_home(tmp_path_factory, populate):
    """Return a new home directory that `populate` has filled."""
    directory = tmp_path_factory.mktemp("template")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALPHALODE_HOME", str(directory))
        populate()
    return directory


@pytest.fixture(scope="session")
def small_template(tmp_path_factory):
    return _create_template_home(
        tmp_path_factory, lambda: alphalode.simulate("small", seed=1, members=80, years=10, effects=3, rank_ic=0.08)
    )


@pytest.fixture(scope="session")
def csi300_template(tmp_path_factory):
    if not SHARED.is_dir():
        pytest.skip("the real data in ../shared is absent")
    return _create_template_home(tmp_path_factory, import_csi300)


@pytest.fixture
def small(home, small_template):
    """A home with the data set `small`: 80 constituents, 2010 to 2019, and three strong planted effects."""
    return shutil.copytree(small_template, home)


@pytest.fixture
def csi300(home, csi300_template):
    """A home with the data set `csi300`."""
    return shutil.copytree(csi300_template, home)
