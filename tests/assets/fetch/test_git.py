import subprocess

import pytest

from perflake.assets.fetch.kinds import fetch
from perflake.assets.fetch.request import Request
from perflake.warehouse.settings import GitSource
from perflake.warehouse.storage import raw
from support import configure, gemm_csv, ingest, rows, write


@pytest.fixture
def repository(tmp_path):
    """Two commits on main; the first is tagged v1."""
    folder = tmp_path / "repo"

    def git(*arguments):
        who = (
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.org",
            "-c",
            "commit.gpgsign=false",
        )
        return subprocess.check_output(["git", "-C", folder, *who, *arguments], text=True).strip()

    commits = []
    write(folder / "README.md", "Results")
    (folder / "link.csv").symlink_to("README.md")
    git("init", "-q", "-b", "main")
    for version in ("1", "2"):
        write(folder / "data/deep/gemm.csv", gemm_csv(version)).touch()
        git("add", ".")
        git("commit", "-qm", version)
        commits.append(git("rev-parse", "HEAD"))
    git("tag", "-am", "v1", "v1", commits[0])
    return folder, commits


def get(lake, folder, **options):
    return fetch(
        lake, Request("repo", GitSource(url=str(folder), retries=0, **options), None, True, "repo")
    )


def test_branch_tag_and_commit(lake, repository):
    folder, commits = repository
    for ref, index in (("HEAD", 1), ("main", 1), ("v1", 0), (commits[0], 0), (commits[0][:9], 0)):
        fetched = get(lake, folder, ref=ref, globs=["*.csv"])
        assert fetched.revision == commits[index]
        assert [raw.read(lake, f.sha256).decode() for f in fetched.files] == [
            gemm_csv(str(index + 1))
        ]


def test_the_commit_is_in_lineage(lake, repository):
    folder, commits = repository
    configure(
        lake,
        f"[sources.repo]\nkind = 'git'\nurl = '{folder}'\nglobs = ['data/**']\nlicence = 'MIT'",
    )
    ingest(lake, "repo")
    assert rows(lake, "select origin, licence from lineage.files") == [
        (f"{folder}@{commits[1]}: data/deep/gemm.csv", "MIT")
    ]
    assert ingest(lake, "repo").release is None


def test_a_missing_ref_is_a_failure(lake, repository):
    assert "couldn't find remote ref nope" in get(lake, repository[0], ref="nope").error


def test_a_ref_that_looks_like_an_option_stays_a_ref(lake, repository, tmp_path):
    assert get(lake, repository[0], ref=f"--upload-pack=touch {tmp_path}/ran").error
    assert not (tmp_path / "ran").exists()


def test_a_password_in_the_address_is_not_shown(lake, serve):
    url = serve(lambda request: request.reply(500)).url.replace("//", "//me:hunter2@")
    error = get(lake, f"{url}/repo.git").error
    assert "500" in error
    assert "hunter2" not in error
