from perflake.warehouse.catalog.names import Catalog

CATALOG = Catalog.build()


def test_every_device_cites_a_source():
    assert all(len(device.source) > 20 for device in CATALOG.devices.values())
