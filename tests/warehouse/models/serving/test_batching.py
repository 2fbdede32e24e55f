from perflake.warehouse.models.serving.batching import under_load


def test_a_prompt_waits_for_others_only_under_load():
    def waiting(users, framework):
        return under_load(100, users, 128, framework)[0]["waiting for other prompts"]

    assert (
        waiting(1, "vllm")
        == 0
        < waiting(8, "vllm")
        < waiting(64, "vllm")
        < waiting(64, "sglang")
        == 3150
    )
