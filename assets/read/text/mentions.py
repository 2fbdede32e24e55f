"""The set-up that a heading, label or sentence mentions: `8x H200`, `vLLM v0.11`, `c=16`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from perflake.warehouse.catalog.setup import COUNTS, Setup

_LENGTH = r"\d{1,7}(?:,\d{3})?k?"
_PATTERNS = (
    r"""(?P<model>(?:[\w.-]+/)?(?:meta-)?
        (?:llama(?![.-](?:cpp|bench|server|cli))|qwen|qwq|deepseek|mistral|mixtral|gemma|gpt-oss
          |glm|kimi|phi|minimax|nemotron|granite|falcon|olmo|hunyuan|ernie)(?![a-z])[\d.]*
        (?:[-_][a-z\d]+(?:\.\d+)?
          |[ :](?:[vrk]\d(?:\.\d+)?|\d\.\d|\d(?=[ ]\d+b)|(?:\dx|a|e)?\d+(?:\.\d+)?b
            |coder|instruct|flash|distill|scout|maverick)\b)*)""",
    r"""(?P<hardware>(?:\d{1,3}[ ]?[x×*][ ]?)?
        (?:(?:nvidia|amd|apple|geforce|instinct|radeon|tesla)[ ])*
        (?:(?:[av]100(?:[ -](?:sxm\d?|pcie))?(?:[ -]\d\d[ ]?gb?)?
            |g?[hb][1238]00|h20|a800|a10g?|a[34]0|a[456]000|l40s?|l20|l4|t4|gb10|mi\d{3}[xa]?)
          (?:[ -](?:sxm\d?|pcie|nvl))?
        |(?:rtx|gtx|rx)[ -]?(?:pro[ ])?a?\d{4}(?:[ ]?(?:ti|super|ada|xtx?|d))?|[345]090
        |(?:ai[ ]pro[ ])?[rw]\d700
        |m[1-5][ ](?:pro|max|ultra)|arc[ ](?:pro[ ])?[ab]\d\d+)
        (?:[ ]?[x×][ ]?\d{1,3}(?![\d.]))?)(?:[ ]\d+[ ]?gb)?""",
    r"""(?P<framework>vllm|sglang|tensorrt-llm|trt-?llm|llama\.cpp|ollama|mlx(?:-lm)?|tgi|lmdeploy)
        (?:[ ]v?(?P<framework_version>\d+\.\d+(?:\.\w+)*))?""",
    r"""(?P<precision>(?:nv|mx)?fp(?:4|8|16|32)|bf16|int[48]|awq|gptq|w\da\d+
        |i?q\d(?:_[a-z\d]{1,3})+)""",
    r"(?:c|conc|concurrency|并发)[ ]?[=:]?[ ]?(?P<concurrency>[1-9]\d{0,5})",
    r"(?P<concurrency>[1-9]\d{0,5})[ ](?:concurrent(?:[ ](?:users|requests))?|users?)",
    r"tp[ ]?[=:]?[ ]?(?P<tensor_parallel>[1-9]\d?)",
    rf"""(?P<input_tokens>{_LENGTH})[ ]in(?:put)?[ ]?[/,][ ]?
        (?P<output_tokens>{_LENGTH})[ ]out(?:put)?""",
    rf"(?:isl|input[ _-]len(?:gth)?)[ ]?[=:]?[ ]?(?P<input_tokens>{_LENGTH})",
    rf"(?:osl|output[ _-]len(?:gth)?)[ ]?[=:]?[ ]?(?P<output_tokens>{_LENGTH})",
    rf"(?P<input_tokens>{_LENGTH})[ -](?:input[ ]tokens|token[ ]prompt)",
    rf"(?P<output_tokens>{_LENGTH})[ ]output[ ]tokens(?!/|[ ]per)",
    r"(?<=pp)(?P<input_tokens>\d{2,7})|(?<=tg)(?P<output_tokens>\d{2,7})",
)
_COMPILED = [
    re.compile(
        ("" if pattern.startswith("(?<=") else r"(?<![a-z\d_.])")
        + rf"(?:{pattern})(?![a-z\d_]|\.\d)",
        re.IGNORECASE | re.VERBOSE,
    )
    for pattern in _PATTERNS
]
_LONGEST_TEXT = 1000


def length(text: str) -> int | None:
    """The count in `11,709 tokens` or `8k`. In token counts, k is 1,024."""
    found = re.fullmatch(
        r"(?i)(-?\d{1,12}|\d{1,3}(?:[, ]\d{3}){1,3})(?:\.0)? ?(k)?(?: ?tok\w*)?", text
    )
    return int(re.sub("[, ]", "", found[1])) * (1024 if found[2] else 1) if found else None


@lru_cache(maxsize=4096)
def _found(text: str) -> tuple[Setup, str]:
    values: dict[str, list[object]] = defaultdict(list)
    for pattern in _COMPILED:
        for found in pattern.finditer(text):
            for key, value in _stated(found):
                values[key].append(value)
        text = pattern.sub(" ", text)
    # Where the text names several values of one field, none of them applies.
    setup = {
        k: v[0] if len({str(one).lower() for one in v}) == 1 else None for k, v in values.items()
    }
    if "framework" in setup:  # A framework must never inherit the version of another.
        setup["framework_version"] = setup["framework"] and setup.get("framework_version")
    return Setup.of(setup), text


def _stated(found: re.Match[str]) -> Iterator[tuple[str, object]]:
    for key, value in found.groupdict().items():
        if value and key in COUNTS:
            yield key, length(value)
        elif value and key == "model" and not re.search(r"\d", value):
            yield key, None  # Without a number it is a maker's whole line of models.
        elif value:
            yield key, value.rstrip(".")


def mentioned(text: str) -> Setup:
    return _found(text[:_LONGEST_TEXT])[0]


def without_mentions(text: str) -> str:
    return _found(text[:_LONGEST_TEXT])[1]


def is_only_mentions(text: str) -> bool:
    named = mentioned(text).without("framework_version").spoken_of
    return bool(named) and all(named.values()) and not re.search(r"\w", without_mentions(text))


def narrowed(outer: Setup, inner: Setup) -> Setup:
    """The nearer statement wins, but `Qwen3` in a row does not undo `Qwen3-8B` above it."""
    if not (outer.model and inner.model):
        return outer | inner
    wide, near = outer.model.lower(), inner.model.lower()
    is_short_for = re.match(rf"(.*/)?{re.escape(near)}[- ]\d+(\.\d+)?b", wide)
    return outer | (inner.without("model") if is_short_for else inner)
