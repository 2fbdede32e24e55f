"""generation_attention(q [b, heads, 1, d], k, v [b, kv_heads, step + 1, d]) -> [b, heads, 1, d]"""

from functools import partial

from .. import attention

problem = partial(attention.grouped, "generation_attention")
