"""Servers for `bench` to measure: one of known delays, and llama.cpp with a generated model."""

import json
import os
import shutil
import string
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

import httpx
import numpy as np
import pytest

from support import free_port, wait_for


@dataclass
class Delays:
    """It answers as vLLM does, for `support.serving`. Its tokenizer makes 1.5 tokens of a word."""

    ttft_s: float = 0.8
    tpot_s: float = 0.04
    version: str = "0.11.0"
    models: tuple = ("org/Qwen3-32B-FP8",)
    key: str | None = None
    has_chat: bool = True
    fails: object = lambda number: False
    """It takes the number of a request for more than one token."""
    cuts: object = lambda number: False
    """Likewise. The stream then just ends, after two tokens."""
    loads: list = field(default_factory=list)
    _numbers: count = field(default_factory=count)

    def __call__(self, request):
        start, sent = time.perf_counter(), request.headers.get("Authorization", "")
        if self.key and sent != f"Bearer {self.key}":
            return request.reply(401, json.dumps({"error": {"message": f"Incorrect key: {sent}"}}))
        if request.path == "/v1/models":
            listed = [{"id": name, "owned_by": "vllm"} for name in self.models]
            return request.reply(200, json.dumps({"data": listed}))
        if request.path == "/version":
            return request.reply(200, json.dumps({"version": self.version}))
        if request.path != ("/v1/chat/completions" if self.has_chat else "/v1/completions"):
            return request.reply(404, '{"detail": "Not Found"}')
        return self._generate(request, json.loads(request.body), start)

    def _generate(self, request, asked, start):
        content = asked["messages"][-1]["content"] if self.has_chat else asked["prompt"]
        prompt = content if isinstance(content, str) else content[0]["text"]
        tokens = asked.get("max_completion_tokens") or asked["max_tokens"]
        is_cut = False
        if tokens > 1:
            self.loads.append(prompt)
            is_cut = self.cuts(number := next(self._numbers))
            if self.fails(number):
                return request.reply(500, '{"error": {"message": "CUDA out of memory"}}')
        usage = {"prompt_tokens": 9 + 3 * len(prompt.split()) // 2, "completion_tokens": tokens}
        choice = {"delta": {"content": "a"}} if self.has_chat else {"text": "a"}
        request.reply(200, Content_Type="text/event-stream", Content_Length=None)
        for token in range(2 if is_cut else tokens):
            time.sleep(max(0, start + self.ttft_s + token * self.tpot_s - time.perf_counter()))
            request.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
        if is_cut:
            return None
        last = json.dumps({"choices": [], "usage": usage})
        return request.wfile.write(f"data: {last}\n\ndata: [DONE]\n\n".encode())


def tiny_model(path):
    """A Llama of random weights that reads any byte, and writes only letters."""
    import gguf

    letters = ["▁", *string.ascii_lowercase]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *letters]
    width, random = 64, np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(4096)
    writer.add_embedding_length(width)
    writer.add_block_count(1)
    writer.add_feed_forward_length(width)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([2, 3, 3, *[6] * 256, *[1] * len(letters)])

    def weights(rows):
        return random.normal(0, 0.02, (rows, width)).astype(np.float32)

    # Every token's embedding leans one way, and so do the output's rows for the letters.
    output = weights(len(tokens))
    output[-26:] += 1
    writer.add_tensor("token_embd.weight", weights(len(tokens)) + 1)
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", weights(width))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def llama_server(model, *options):
    """Its address."""
    if not shutil.which("llama-server") and os.environ.get("PERFLAKE_TEST_RUNNERS") != "required":
        pytest.skip("llama-server is not on the PATH")
    port = free_port()
    command = ["llama-server", "--model", model, "--host", "127.0.0.1", "--port", port, "--offline"]
    command += ["--threads", 1, "--parallel", 2, "--ctx-size", 2048, *options]
    with (
        model.with_suffix(".log").open("w") as log,
        subprocess.Popen([*map(str, command)], stdout=log, stderr=log) as process,
    ):

        def is_ready():
            assert process.poll() is None, model.with_suffix(".log").read_text()
            try:
                return httpx.get(f"http://127.0.0.1:{port}/health").is_success
            except httpx.TransportError:
                return False

        try:
            wait_for(is_ready, 120, "llama-server")
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
