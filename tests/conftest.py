import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# Progress is drawn after a delay, so what a test reads from stderr would depend on the machine's speed.
os.environ["SIMGAP_PROGRESS"] = "0"
# Each worker has one core, on which further threads would only spin.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets. It is not part of the repository."""
    if "SIMGAP_DATA" not in os.environ:
        pytest.skip("SIMGAP_DATA is not set")
    return Path(os.environ["SIMGAP_DATA"]).resolve()


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SIMGAP_CACHE", str(tmp_path_factory.mktemp("cache")))
