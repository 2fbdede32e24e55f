"""context_attention(q [b, heads, isl, d], k, v [b, kv_heads, isl, d]) -> [b, heads, isl, d]"""

from functools import partial

from .. import attention

problem = partial(attention.grouped, "context_attention")
