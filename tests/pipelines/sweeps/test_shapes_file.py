import pytest

from perflake.pipelines.sweeps import shapes_file
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.ops import OPS
from support import gemm_csv, write


@pytest.mark.parametrize(
    ("table", "dtype"),
    [
        (gemm_csv(dtypes=("float16",)), "bf16"),
        ("gemm_dtype,m,n,k,latency\nfloat16,1,2,3,0.5\n", "fp16"),
    ],
    ids=["aiconfigurator's", "anyone else's"],
)
def test_float16_means_what_it_would_in_the_lake(tmp_path, table, dtype):
    shapes = shapes_file.read(write(tmp_path / "t.csv", table), OPS["gemm"], Catalog.build())
    assert set(shapes["gemm_dtype"]) == {dtype}
