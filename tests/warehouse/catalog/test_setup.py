from perflake.warehouse.catalog.setup import Setup


def test_the_nearer_statement_wins_and_silence_inherits():
    both = Setup(model="m", hardware="H100") | Setup(hardware="H200", concurrency=4)
    assert both.stated == {"model": "m", "hardware": "H200", "concurrency": 4}


def test_a_field_that_is_left_open_nearer_to_the_run_is_not_filled_from_further_away():
    left_open = Setup.of({"hardware": None})
    assert (Setup(model="m", hardware="H100") | left_open).stated == {"model": "m"}
    assert (left_open | Setup(hardware="H200")).stated == {"hardware": "H200"}


def test_zero_and_false_are_stated_and_other_columns_of_a_row_are_not():
    row = {"output_tokens": 0, "disaggregated": False, "source_row": 7}
    assert Setup.of(row).stated == {"output_tokens": 0, "disaggregated": False}
