import json
from datetime import UTC, datetime

import publisher_samples as samples
import pytest

from support import configure, failures, ingest, one, rows, write

USED = "select distinct gpu_count, usd_per_gpu_hour, price_from from serving.points order by 1"


@pytest.fixture
def priced(lake, tmp_path):
    """Runs on one B200 and on eight, and one cloud's list."""
    alone = samples.inferencex(scale=1.1, decode_tp=1, decode_ep=1, model="Qwen/Qwen3-8B")
    feed = write(tmp_path / "feed.json", json.dumps([samples.inferencex(), alone]))
    ingest(lake, feed, write(tmp_path / "nebius/vms.csv", samples.NEBIUS))
    return lake


def test_each_offer_is_a_price_per_gpu_that_leads_to_its_line(priced):
    query = "select hardware, gpus, spot, usd_per_gpu_hour, region, source_row from catalog.prices"
    assert rows(priced, f"{query} order by all") == [
        ("b200_sxm", 1, False, 3, "north", 3),
        ("b200_sxm", 1, True, 1, "north", 3),
        ("b200_sxm", 8, False, 5, "north", 4),
        ("b200_sxm", 8, True, 2, "north", 4),
        ("h200_sxm", 8, False, 2, "west", 5),
    ]
    assert (
        datetime.now(UTC).date() - one(priced, "select min(as_of) from catalog.prices")
    ).days <= 1


def test_a_run_is_costed_on_demand_by_an_instance_that_holds_it(priced):
    [one_gpu, node] = rows(priced, USED)
    assert (one_gpu[:2], node[:2]) == ((1, 3), (8, 5))
    assert node[2].startswith("nebius, north, gpu-b200-sxm_8gpu, on demand, as of 2")


def test_no_run_is_costed_by_a_slice_a_zero_or_a_gpu_without_its_host(priced, tmp_path):
    offers = ("part,B200,0.25,2,0.1,r,,", "free,B200,8,2,0.0,r,,0.00", ",B200,8,,8.0,r,,")
    ingest(priced, write(tmp_path / "odd/vms.csv", samples.skypilot(*offers)))
    assert [row[1] for row in rows(priced, USED)] == [3, 5]


def test_a_price_of_ones_own_wins_even_if_it_is_higher(priced, tmp_path, cli):
    configure(priced, "[prices]\nB200 = 9.0")
    [option] = cli("best", "DeepSeek-R1", "--format", "json").json()
    assert (option["usd_per_gpu_hour"], option["price_from"]) == (9, "your own")
    ingest(priced, tmp_path / "feed.json")
    assert rows(priced, USED) == [(1, 9, "your own"), (8, 9, "your own")]
    assert [row[1] for row in rows(priced, USED, at=1)] == [3, 5]


def test_only_a_clouds_newest_list_counts_and_a_retracted_one_does_not(priced, tmp_path, cli):
    ingest(priced, write(tmp_path / "later/nebius.csv", samples.NEBIUS.replace("40.0", "48.0")))
    assert rows(priced, USED)[1][1] == 6
    later = one(priced, "select file_id from lineage.files where name = 'nebius.csv'")
    assert cli("retract", later, "--reason", "a typing error").status == 0
    assert rows(priced, USED)[1][1] == 5


def test_a_cloud_whose_list_is_missing_keeps_its_prices_until_it_is_left_out(lake, publishers):
    def with_only(*clouds):
        toml = lake.store.get("perflake.toml").decode().replace("only =", "# only =")
        configure(lake, toml.replace("skypilot]", f"skypilot]\nonly = {list(clouds)}"))
        refused = [
            failure.partition(": the site")[0] for failure in failures(ingest(lake, "skypilot"))
        ]
        return refused, one(lake, "select count(distinct provider) from catalog.prices")

    assert with_only() == ([], 2)
    del publishers.files["/skypilot/verda/vms.csv"]
    assert with_only() == (["Refused skypilot: verda"], 2)
    assert with_only("nebius") == ([], 1)
    assert with_only("nebius", "vreda") == (["Refused skypilot: vreda"], 1)


def test_a_saved_copy_does_not_displace_a_fetched_list(lake, publishers, tmp_path):
    ingest(lake, "skypilot")
    ingest(lake, write(tmp_path / "old/verda-prices.csv", samples.VERDA.replace("32.0", "8.0")))
    assert (
        one(lake, "select usd_per_gpu_hour from catalog.prices where provider like 'verda%'") == 4
    )


def test_diff_says_whose_prices_changed(priced, tmp_path, cli):
    ingest(priced, write(tmp_path / "nebius/vms.csv", samples.NEBIUS.replace("40.0", "48.0")))
    [change] = cli("diff", 1, 2, "--format", "json").json()
    assert (change["change"], change["kind"], change["name"]) == (
        "revised",
        "prices",
        "nebius prices",
    )
