import pytest
from hypothesis import given
from hypothesis import strategies as st
from loaded import only
from publisher_samples import NEBIUS, skypilot


@pytest.mark.parametrize(
    ("instance", "accelerator", "hardware"),
    [
        ("8A100.176V", "A100-80GB-640GB", "a100_80gb"),
        ("p4d.24xlarge", "A100", "a100_40gb"),
        ("8x_RTXPRO6000", "RTXPRO6000", "rtx_pro_6000"),
        ("gpu_1x_h100_pcie", "H100", "h100_pcie"),
        ("gpu_8x_h100_sxm5", "H100", "h100_sxm"),
        ("Standard_NC40ads_H100_v5", "H100", "h100_nvl"),
        ("Standard_ND96amsr_A100_v4", "A100-80GB", "a100_sxm"),
        ("2x-H100_NVL-32-65536", "H100", "h100_nvl"),
        ("1x-RTX_5060_Ti-32-65536", "RTX5060", "rtx_5060_ti"),
        ("1x-RTX_4080S-32-65536", "RTX4080", "rtx_4080_super"),
        ("", "tpu-v5p-8", None),
    ],
)
def test_the_instance_settles_which_part_it_has(check, instance, accelerator, hardware):
    row = only(check(skypilot(f"{instance},{accelerator},1,8,2.0,r,,"), "cloud/vms.csv"))
    assert row.get("hardware") == hardware


def test_a_plain_h100_beside_an_sxm_one_is_the_card(check):
    found = check(skypilot("1x_a,H100,1,8,2.0,r,,", "1x_b,H100-SXM,1,8,3.0,r,,"), "runpod/vms.csv")
    assert found.rows["hardware"].to_list() == ["h100_pcie", "h100_sxm"]


@pytest.mark.parametrize(
    "name", ["nebius/vms.csv", "nebius/vms (1).csv", "Nebius_vms.csv", "nebius.csv"]
)
def test_the_path_names_the_cloud(check, name):
    assert set(check(NEBIUS, name).rows["provider"]) == {"nebius"}


def test_a_price_that_is_none_is_quarantined(check):
    found = check(
        skypilot("a,H100,1,8,ask,r,,", "b,H100,1,8,-1,r,,", "c,H100,1,8,2,r,,"), "x/vms.csv"
    )
    assert found.quarantine.select("source_row", "check").sort("source_row").rows() == [
        (2, "wrong_type"),
        (3, "out_of_range"),
    ]


@given(st.permutations(range(8)))
def test_the_order_of_columns_does_not_matter(check, order):
    lines = (",".join(line.split(",")[i] for i in order) for line in NEBIUS.splitlines())
    shuffled = check("\n".join(lines) + "\n", "nebius/vms.csv").rows
    assert shuffled["usd_per_hour"].to_list() == [0.1, 3, 40, 16]
    assert shuffled["accelerator_count"].to_list() == [0, 1, 8, 8]


def test_a_folder_that_names_no_known_cloud_is_a_guess(check):
    found = check(NEBIUS, "downloads/vms.csv")
    assert (found.rows["provider"][0], found.findings["check"][0]) == (
        "downloads",
        "guessed_provider",
    )
