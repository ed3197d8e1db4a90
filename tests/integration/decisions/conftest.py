import shutil

import pytest
from support.decision_fixtures import list_accepted_trials, run_small_campaign

import alphalode


@pytest.fixture(scope="session")
def campaign_template(tmp_path_factory, small_template):
    directory = shutil.copytree(small_template, tmp_path_factory.mktemp("campaign_connection") / "home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALPHALODE_HOME", str(directory))
        run_small_campaign("c", rounds=4)
        assert len(list_accepted_trials()) >= 2
    return directory


@pytest.fixture
def campaign_home(home, campaign_template):
    """A home with the stopped campaign `c` on the data set `small`."""
    return shutil.copytree(campaign_template, home)


@pytest.fixture
def campaign_connection(campaign_home):
    """`campaign_home`, with one embedded curator for the whole test."""
    with alphalode.connect():
        yield
