import pytest


@pytest.fixture
def no_gallery(monkeypatch):
    """It takes a third of a comparison's time, and has tests of its own."""
    monkeypatch.setattr("simgap.workflows.gallery.choosing.comparison_galleries", lambda *_: [])
