from pages import answer, table_with, visit


def test_the_page_names_its_price_and_whose_data_it_shows(public_lake):
    app = visit(public_lake, "serving", model="deepseek-r1")
    assert "8 × H200 SXM" in answer(app) and "The price is from nebius, west" in answer(app)
    options = table_with(app, "Rank")
    assert set(options["Credit"]) == {"SemiAnalysis InferenceX"}
    assert any("SkyPilot catalog (no licence stated)" in text.value for text in app.text)
