import pytest

from perflake.warehouse import settings
from perflake.warehouse.errors import PerflakeError
from support import configure, write


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("[hardware.x]\n\nbf16_tflop = 1", "line 3: hardware.x.bf16_tflop: is not a known key"),
        (
            "[hardware.x]\nbandwidth_gb_s = -1",
            "line 2: hardware.x.bandwidth_gb_s: Input should be greater than 0",
        ),
        ("[sources.a]\nkind = 'http'", "url: is missing"),
        ("[sources.a]\nkind = 'ftp'", "'folder'"),
        ("[sources.bundled]\nschedule = 'daily'", "line 2: .*five cron fields"),
        ("[sources.a\n", "line 1"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(lake, toml, words):
    configure(lake, toml)
    with pytest.raises(PerflakeError, match=f"perflake.toml.*{words}"):
        settings.load(lake)


def test_the_working_folders_file_wins_and_its_paths_are_beside_it(lake, tmp_path):
    configure(lake, "[sources.from_lake]\nkind = 'folder'\npath = 'x'")
    write(
        tmp_path / "perflake.toml",
        "[sources.team]\nkind = 'folder'\npath = 'results'".encode("utf-8-sig"),
    )
    sources = settings.load(lake).sources
    assert set(sources) == {"bundled", "sweeps", "inbox", "aiconfigurator", "inferencex", "team"}
    assert sources["team"].path == tmp_path / "results"


def test_the_corpus_is_fetched_on_a_schedule_only_once_it_is_configured(lake):
    assert not settings.load(lake).sources["aiconfigurator"].enabled
    configure(lake, "[sources.aiconfigurator]")
    assert settings.load(lake).sources["aiconfigurator"].enabled


def test_users_add_aliases_and_correct_devices(lake):
    configure(lake, "[aliases.hardware]\n'Big Box' = 'H200'\n[hardware.l40s]\ncache_mb = 96")
    catalog = settings.load(lake).catalog
    assert catalog.canonical("hardware", "big-box") == "h200_sxm"
    assert (catalog.devices["l40s"].cache_mb, catalog.devices["l40s"].bandwidth_gb_s) == (96, 864)
