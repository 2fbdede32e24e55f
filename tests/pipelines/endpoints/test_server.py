import json

import pytest
from endpoints import Delays

from perflake.pipelines.endpoints.prompts import Prompts
from perflake.pipelines.endpoints.server import CHAT, Server
from perflake.warehouse.errors import PerflakeError


def server(url, key=None):
    return Server(url, "KEY", key, 5)


def answering(routes):
    return lambda r: r.reply(200, json.dumps(routes[r.path])) if r.path in routes else r.reply(404)


@pytest.mark.parametrize(
    ("model", "routes", "expected"),
    [
        ({"owned_by": "vllm", "root": "Qwen/Qwen3-8B"}, {"/version": {"version": "0.11.0"}}, {"model": "Qwen/Qwen3-8B", "framework": "vllm", "framework_version": "0.11.0"}),
        ({"owned_by": "vllm", "root": "/cache/snapshots/0e9e39f"}, {}, {"model": "served", "framework_version": None}),
        ({"owned_by": "sglang"}, {"/get_server_info": {"version": "0.5.3", "tp_size": 4, "model_path": "org/m", "api_key": "k"}}, {"model": "org/m", "framework_version": "0.5.3", "gpu_count": 4, "settings": None}),
        ({"owned_by": "llamacpp"}, {"/props": {"build_info": "b7000-abcdef1", "model_path": "/m/Qwen3-8B-Q4_K_M.gguf", "total_slots": 4}}, {"model": "Qwen3-8B-Q4_K_M", "framework_version": "b7000", "settings": {"slots": "4"}}),
        ({"owned_by": "library"}, {"/api/version": {"version": "0.12.6"}}, {"framework": "ollama", "framework_version": "0.12.6"}),
        ({"owned_by": "someone"}, {}, {"model": "served", "framework": None}),
    ],
)  # fmt: skip
def test_each_engine_is_asked_in_its_own_way(serve, model, routes, expected):
    its = server(
        serve(answering({"/v1/models": {"data": [{"id": "served"} | model]}} | routes)).url
    )
    setup = its.setup(its.model(None))
    assert {name: getattr(setup, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("answer", "wanted", "said"),
    [
        (Delays(models=("a", "b")), None, "has several models. Choose with --model: a, b."),
        (Delays(models=("a",)), "c", "has no model 'c'"),
        (Delays(key="right"), None, "401 Unauthorized: Incorrect key: Bearer (hidden). Check the key in KEY."),
        (lambda r: r.reply(200, "<html>"), None, "lists no model"),
        (lambda r: r.reply(302, Location="/elsewhere"), None, "A redirect is not followed"),
        (lambda r: r.reply(503, '{"error": {"message": "Loading model"}}'), None, "503 Service Unavailable: Loading model."),
    ],
)  # fmt: skip
def test_a_refusal_says_why_and_hides_the_key(serve, answer, wanted, said):
    with pytest.raises(PerflakeError) as error:
        server(serve(answer).url, "sk-wrong").model(wanted)
    assert said in str(error.value)


def test_an_answer_that_is_not_streamed_is_refused(serve):
    whole = serve(answering({CHAT: {"choices": [{"message": {"content": "a"}}]}}))
    with pytest.raises(PerflakeError, match="did not stream"):
        server(whole.url).generate(CHAT, "m", "a", 1)


@pytest.mark.parametrize("count", [lambda p: 30 + len(p.split()), lambda p: 5 + len(p)])
def test_prompts_have_the_wanted_length_by_any_tokenizer_and_never_repeat(count):
    prompts = Prompts.of_length(4000, count)
    made = [prompts.make() for _ in range(100)]
    [length] = {*map(count, made)}
    assert length == pytest.approx(4000, abs=3)
    assert len({prompt[:80] for prompt in made}) == 100
