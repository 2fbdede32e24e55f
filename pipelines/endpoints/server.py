"""Talking to a server before the load: who it is, and how it counts tokens."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx
import tenacity

from perflake.assets.read.tools.arguments import of_sglang_server
from perflake.assets.read.tools.llama_cpp.preamble import Build, checkpoint_of
from perflake.assets.read.tools.record import at, count, words
from perflake.warehouse.catalog.setup import Setup
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.words import first_few

CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"

_QUESTION_S = 10
_LONGEST_QUOTE = 300
_ENGINES = {"vllm": "vllm", "sglang": "sglang", "llamacpp": "llama.cpp", "tensorrt_llm": "trtllm"}
"""By what `/v1/models` gives as `owned_by`."""


class Refusal(PerflakeError):
    def __init__(self, words: str, status: int) -> None:
        super().__init__(words)
        self.status = status


@dataclass(frozen=True)
class Usage:
    """The tokens of a request, as far as the server reports them."""

    prompt: int | None
    completion: int | None


@dataclass(frozen=True)
class Server:
    url: str
    """Without `/v1`."""
    key_env: str | None
    key: str | None = field(repr=False)
    timeout_s: float

    def hidden(self, text: str) -> str:
        """A server may quote the key, or its ends, when it refuses it."""
        text = text.replace(self.key, "(hidden)") if self.key else text
        return re.sub(r"\S*\*{3,}\S*", "(hidden)", text)

    def _send(self, path: str, body: Mapping[str, Any] | None = None) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        timeout = httpx.Timeout(self.timeout_s if body else _QUESTION_S, connect=_QUESTION_S)
        try:
            answer = httpx.request(
                "POST" if body else "GET",
                self.url + path,
                json=body,
                headers=headers,
                timeout=timeout,
            )
        except httpx.TimeoutException:
            raise PerflakeError(f"{self.url}{path} did not answer in time.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = self.hidden(str(error)).rstrip(".")
            raise PerflakeError(
                f"{self.url} cannot be reached: {cause}. Is the server up?"
            ) from None
        if not answer.is_success:
            raise self._refusal(path, answer)
        return answer

    def _refusal(self, path: str, answer: httpx.Response) -> Refusal:
        said, status = _parsed(answer.text), answer.status_code
        quoted = (at(said, key) for key in ("error.message", "error", "message", "detail"))
        message = self.hidden(next(filter(words, quoted), "")).strip()[:_LONGEST_QUOTE]
        advice = ""
        if status in (401, 403):
            advice = "Name the variable that holds its key with --api-key-env or api_key_env."
            advice = f"Check the key in {self.key_env}." if self.key else advice
        elif answer.is_redirect:
            advice = "A redirect is not followed. Give the address that it leads to."
        told = f": {message.rstrip('.:')}" if message else ""
        refused = f"{self.url}{path} refused the request with {status} {answer.reason_phrase}"
        return Refusal(self.hidden(f"{refused}{told}. {advice}".strip()), status)

    def _ask(self, path: str) -> Any:
        """For a route that only some engines have."""
        with suppress(PerflakeError):
            return _parsed(self._send(path).text)
        return None

    def model(self, wanted: str | None) -> dict[str, Any]:
        """The entry of `/v1/models`. A server without that list is taken to have what is wanted."""
        try:
            listed = at(_parsed(self._send("/v1/models").text), "data")
        except Refusal as refusal:
            if refusal.status not in (404, 405):
                raise
            listed = None
        entries = listed if isinstance(listed, list) else []
        served = {one["id"]: one for one in entries if words(at(one, "id"))}
        if wanted in served or (wanted is None and len(served) == 1):
            return dict(served[wanted or next(iter(served))])
        if wanted and not served:
            return {"id": wanted}
        if not served:
            raise PerflakeError(
                f"{self.url}/v1/models lists no model. If this is an OpenAI-compatible server, "
                "name one with --model."
            )
        lacks = f"has no model {wanted!r}" if wanted else "has several models"
        names = first_few([f"{name}," for name in served], 10).rstrip(",.")
        raise PerflakeError(f"{self.url} {lacks}. Choose with --model: {names}.")

    def setup(self, model: Mapping[str, Any]) -> Setup:
        """What the server says of itself. vLLM's `root` is the model behind a served name."""
        framework = _ENGINES.get(str(model.get("owned_by")))
        on_the_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(model.get("root")))
        setup = Setup(model=on_the_hub[0] if on_the_hub else model["id"], framework=framework)
        if framework == "llama.cpp":
            return setup | _of_llama_cpp(self._ask("/props"))
        if framework == "sglang":
            info = self._ask("/server_info") or self._ask("/get_server_info")
            return setup | of_sglang_server(info) if isinstance(info, dict) else setup
        if version := words(at(self._ask("/version"), "version")):
            return setup | Setup(framework_version=version)
        if not framework and (version := words(at(self._ask("/api/version"), "version"))):
            return setup | Setup(framework="ollama", framework_version=version)
        return setup

    @tenacity.retry(
        retry=tenacity.retry_if_exception(
            lambda error: (
                isinstance(error, Refusal) and (error.status >= 500 or error.status == 429)
            )
        ),
        stop=tenacity.stop_after_attempt(3),
        wait=tenacity.wait_fixed(0.5),
        reraise=True,
    )
    def generate(self, path: str, model: str, prompt: str, tokens: int) -> Usage:
        """One request like those of the load."""
        asked = {"model": model, "stream": True, "stream_options": {"include_usage": True}}
        asked |= {"ignore_eos": True, "max_tokens": tokens}
        chat = {"messages": [{"role": "user", "content": prompt}]}
        lines = self._send(path, asked | (chat if path == CHAT else {"prompt": prompt})).text
        chunks = [_parsed(line[5:]) for line in lines.split("\n") if line.startswith("data:")]
        if not any(at(chunk, "choices") for chunk in chunks):
            error = next(filter(None, (at(chunk, "error.message") for chunk in chunks)), None)
            cause = f"reported {self.hidden(str(error))[:_LONGEST_QUOTE]!r}" if error else ""
            raise PerflakeError(f"{self.url}{path} {cause or 'did not stream its answer'}.")
        usage = next(filter(None, (at(chunk, "usage") for chunk in reversed(chunks))), None)
        return Usage(count(at(usage, "prompt_tokens")), count(at(usage, "completion_tokens")))


def _of_llama_cpp(props: Any) -> Setup:
    number, _, commit = str(at(props, "build_info")).removeprefix("b").partition("-")
    return Setup(
        model=checkpoint_of(words(at(props, "model_path"))),
        framework_version=Build.of(number, commit).version,
        settings={"slots": count(at(props, "total_slots"))},
    )


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None
