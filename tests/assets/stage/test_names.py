import pytest

from perflake.assets.stage.names import device_and_count
from perflake.warehouse.catalog.names import Catalog

CATALOG = Catalog.build()


@pytest.mark.parametrize(
    ("written", "device", "count"),
    [
        ("NVIDIA H100 80GB HBM3", "h100_sxm", None),
        ("1× NVIDIA GeForce RTX 5090", "rtx_5090", 1),
        ("2x5090", "rtx_5090", 2),
        ("AMD Instinct MI355X", "mi355x", None),
        ("MI300X x 8", "mi300x", 8),
        ("H200x8", "h200_sxm", 8),
        ("gb200_sxm", "gb200", None),
        ("NVIDIA H100 PCIe", "h100_pcie", None),
        ("H200 NVL", "h200_nvl", None),
        ("RX 7900", "rx_7900", None),
    ],
)
def test_hardware_names(written, device, count):
    name, found = device_and_count(written)
    assert (CATALOG.canonical("hardware", name), found) == (device, count)
