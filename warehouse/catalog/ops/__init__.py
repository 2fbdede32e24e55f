"""The kinds of kernel table. One declaration gives a kind its reader, schema and relation.

Each module of this package declares a `FAMILY` of them. Nothing else has to be edited to add one.
"""

import importlib
import pkgutil
from collections.abc import Iterable

from perflake.warehouse.catalog.kernel_columns import KERNEL_COLUMNS
from perflake.warehouse.catalog.op import Op

# Lists of ops start with these families, and the others follow by name.
_FIRST = ("dense", "attention", "attention_blocks", "recurrent", "experts")
_FAMILIES = dict.fromkeys([*_FIRST, *(module.name for module in pkgutil.iter_modules(__path__))])

OPS: dict[str, Op] = {
    op.name: op
    for family in _FAMILIES
    for op in importlib.import_module(f"{__name__}.{family}").FAMILY
}
SWEEPABLE = tuple(name for name, op in OPS.items() if op.grid)


def op_of(name: str, columns: Iterable[str]) -> Op:
    """The declared op, or else one made from those of a table's columns that the catalog knows."""
    known = tuple(column for column in columns if column in KERNEL_COLUMNS)
    return OPS.get(name) or Op(
        name, "A kind of table that the catalog does not describe.", (), None, known
    )
