import os
import subprocess
import sys
import zipfile

from support import ROOT

FOLDERS = ("assets", "pipelines", "ui", "validations", "warehouse")


def test_the_wheel_holds_every_file_and_ingests_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-q", ROOT]
    subprocess.run(build, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("perflake-*.whl"))) as wheel:
        packed = set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    files = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.is_file())
    wanted = {f"perflake/{p.relative_to(ROOT)}" for p in files if "__pycache__" not in p.parts}
    assert wanted | {"perflake/py.typed"} <= packed
    assert any(name.endswith("/NOTICE") for name in packed)

    script = "import perflake.pipelines.cli as cli; print(cli.__file__); cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "ingest"],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith(str(tmp_path / "site"))
    assert (done.returncode, "Published release 1" in done.stderr) == (0, True), done.stderr


def test_the_constraints_are_exact_and_name_no_host():
    for line in (ROOT / "constraints.txt").read_text().splitlines():
        assert "==" in line.partition(";")[0]
        assert "/" not in line
