import pytest

from stbfilter.storage import committer, recorder, store, upkeep


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(recorder, "CHECK_S", 0.02)
    monkeypatch.setattr(store, "CHECK_S", 0.02)
    monkeypatch.setattr(committer, "_RETRY_S", 0.02)
    monkeypatch.setattr(committer, "_GATHER_S", 0.005)
    monkeypatch.setattr(upkeep, "UPKEEP_S", 0.03)
