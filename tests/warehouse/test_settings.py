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
    assert set(sources) == {*settings.Settings().sources, "team"}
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


def test_the_public_sources_are_off_until_one_section_or_their_own_asks_for_them(lake):
    def enabled():
        loaded = settings.load(lake)
        return {name for name in loaded.public if loaded.sources[name].enabled}

    public = {"inferencex", "mlperf", "tokatlas", "mlenergy", "skypilot", "argonne", "aisimulate"}
    assert {*settings.load(lake).public} == public
    assert enabled() == set()
    configure(lake, "[sources.skypilot]")
    assert enabled() == {"skypilot"}
    configure(lake, "[sources.public]\n[sources.argonne]\nenabled = false")
    assert enabled() == public - {"argonne"}


def test_a_lake_that_follows_aiconfigurator_does_not_get_its_successor_too(lake):
    configure(lake, "[sources.public]\n[sources.aiconfigurator]")
    loaded = settings.load(lake)
    assert "aiconfigurator" in loaded.public and "aisimulate" not in loaded.public
    assert not loaded.sources["aisimulate"].enabled


@pytest.mark.parametrize(
    ("section", "kind", "ends"),
    [
        ("url = 'http://h/api/v1/benchmarks?model=GLM-5'", "http", "GLM-5"),
        ("kind = 'http'", "http", "benchmarks?model=DeepSeek-R1-0528"),
        ("url = 'http://h/api/v1/'", "public", "/api/v1/"),
        ("url = 'http://h:8000'", "public", ":8000"),
    ],
)
def test_inferencex_may_be_given_the_address_of_one_answer(lake, section, kind, ends):
    configure(lake, f"[sources.inferencex]\n{section}")
    source = settings.load(lake).sources["inferencex"]
    assert (source.kind, source.url.endswith(ends)) == (kind, True)


def test_a_source_of_ones_own_may_have_a_publishers_name(lake):
    configure(lake, "[sources.mlperf]\nkind = 'http'\nurl = 'http://h/ours.csv'")
    loaded = settings.load(lake)
    assert (loaded.sources["mlperf"].credit, "mlperf" in loaded.public) == (None, False)
