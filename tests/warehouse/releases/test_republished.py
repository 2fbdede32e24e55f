"""One run from two publishers counts once, whichever comes first, and keeps both lineages."""

import json

import publisher_samples as samples
import pytest

from support import bundled, ingest, one, rows, write

LINKS = """
    select copy.tool, original.tool, original.speculation
    from serving.runs as copy join serving.runs as original on copy.duplicate_of = original.run_id
"""


def ingested(lake, folder, files, order=1):
    for name, text in [*files.items()][::order]:
        assert not ingest(lake, write(folder / name / name, text)).failures


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("form", [dict, samples.in_history])
def test_aiconfigurators_copy_gives_way_to_inferencexs_run(lake, tmp_path, order, form):
    runs = [samples.inferencex(scale=1.1), samples.inferencex(spec_method="mtp")]
    files = {
        "feed.json": json.dumps([*map(form, runs)]),
        "s.csv": samples.silicon(samples.silicon_row()),
    }
    ingested(lake, tmp_path, files, order)
    assert rows(lake, LINKS) == [("aiconfigurator", "inferencex", "mtp")]
    assert one(lake, "select count(*) from serving.results") == 2


def test_another_day_speed_or_layout_is_another_run(lake, tmp_path):
    history = [
        samples.in_history(samples.inferencex("2026-03-26")),
        samples.in_history(samples.inferencex(scale=1.4)),
        samples.in_history(samples.inferencex(scale=1.01, decode_ep=1, prefill_ep=1)),
        samples.inferencex(scale=1.02),  # It has means, and they differ.
    ]
    files = {"feed.json": json.dumps(history), "s.csv": samples.silicon(samples.silicon_row())}
    ingested(lake, tmp_path, files)
    assert one(lake, "select count(*) from serving.results") == 5


def test_the_copy_counts_again_when_its_original_is_corrected(lake, tmp_path):
    history = json.dumps([samples.in_history(samples.inferencex())])
    ingested(
        lake, tmp_path, {"feed.json": history, "s.csv": samples.silicon(samples.silicon_row())}
    )
    assert one(lake, "select count(*) from serving.results") == 1
    ingested(lake, tmp_path, {"feed.json": history.replace("b200", "b300")})
    assert one(lake, "select count(*) from serving.results") == 2


@pytest.mark.parametrize("order", [1, -1])
def test_token_atlas_takes_the_place_of_its_page_row_for_row(lake, tmp_path, order):
    alike = {"hardware": "GB300", "quant": "NVFP4", "date": "2026-09-30", "tps": 114, "batch": 1}
    prefill = {"hardware": "H20", "date": "2026-10-14", "tps": "", "pp_tps": "15255.437"}
    records = samples.tokatlas({}, alike, alike | {"notes": "config=b"}, prefill, {"tps": 3827.04})
    ingested(
        lake, tmp_path, {"page.md": bundled("deepseek-v41-records.md"), "r.csv": records}, order
    )
    assert rows(lake, LINKS) == [(None, "tokatlas", None)] * 4
    assert one(lake, "select count(*) from serving.results") == 49


def test_a_retraction_follows_only_its_own_run_on_a_line_of_many(lake, tmp_path, cli, monkeypatch):
    from perflake.assets.read.publishers.inferencex import lengths
    from perflake.assets.stage import serving

    runs = [samples.inferencex(scale=conc / 64, conc=conc) for conc in (32, 48, 64)]
    feed = write(tmp_path / "feed.json", json.dumps(runs))
    ingest(lake, feed)
    doubted = one(lake, "select run_id from serving.runs where concurrency = 48")
    assert cli("retract", doubted, "--reason", "noisy").status == 0
    monkeypatch.setattr(lengths, "_MEAN_SHARE", 0.95)  # Another reader gives every run another id.
    monkeypatch.setattr(serving, "VERSION", serving.VERSION + 1)
    ingest(lake, feed)
    found = rows(lake, "select concurrency, input_tokens from serving.results order by 1")
    assert found == [(32, 973), (64, 973)]
