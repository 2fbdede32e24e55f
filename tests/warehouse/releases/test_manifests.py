from datetime import timedelta

import pytest

from perflake.warehouse.errors import Damaged
from perflake.warehouse.releases import manifests
from perflake.warehouse.storage.store import Folder


@pytest.fixture
def releases(lake):
    found = [manifests.BEFORE_FIRST]
    for number in range(1, 251):
        found.append(found[-1].successor(f"number {number}", None))
        assert manifests.add(lake, found[-1])
    return found


def test_a_number_is_taken_once(lake, releases):
    assert not manifests.add(lake, releases[249].successor("too late", None))
    assert manifests.newest(lake) == releases[250]


def test_the_whole_log_is_read_from_a_few_manifests(lake, releases, monkeypatch):
    read, get = [], Folder.get
    monkeypatch.setattr(Folder, "get", lambda store, key: read.append(key) or get(store, key))
    log = manifests.log(lake, releases[250])
    assert [entry["message"] for entry in log] == [f"number {n}" for n in range(1, 251)]
    assert [key for key in read if "/0" in key] == ["releases/000200.json", "releases/000100.json"]


def test_a_date_never_passes_over_a_lost_release(lake, releases):
    def at(number):
        return manifests.resolve(lake, releases[number].created_at + timedelta(microseconds=1))

    lake.store.delete(["releases/000100.json"])
    assert [at(number).number for number in (1, 98, 101, 250)] == [1, 98, 101, 250]
    with pytest.raises(Damaged, match="000100"):
        at(100)
