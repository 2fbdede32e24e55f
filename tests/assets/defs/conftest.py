import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from perflake.pipelines import instance, jobs, project
from perflake.warehouse import settings


def _key(name):
    return dg.AssetKey.from_user_string(name)


class Graph:
    """A lake's assets, run by Dagster itself, and what its UI would then show of them."""

    def __init__(self, lake, dagster):
        self.lake, self.dagster = lake, dagster

    def definitions(self):
        return project.build(self.lake, settings.load(self.lake))

    def run(self, job, config=None, **options):
        job = self.definitions().resolve_job_def(job)
        return job.execute_in_process(
            config, instance=self.dagster, raise_on_error=False, **options
        )

    def materialize(self, *names):
        """The named assets, or all of them."""
        return self.run("materialize_all", asset_selection=[*map(_key, names)] or None)

    def ingest(self, *sources, force=False):
        return self.run("ingest", jobs.ingest_config([*map(str, sources)], force=force))

    def metadata(self, name):
        event = self.dagster.get_latest_materialization_event(_key(name))
        return {key: one.value for key, one in event.asset_materialization.metadata.items()}

    def with_status(self, status):
        graph = self.definitions().resolve_asset_graph()
        resolver = CachingStaleStatusResolver(
            self.dagster, graph, LoadingContextForTest(self.dagster)
        )
        keys = graph.materializable_asset_keys
        return {k.to_user_string() for k in keys if resolver.get_status(k) == StaleStatus(status)}

    def checks(self, status):
        """The last result of each check that has a status, by asset and check."""
        keys = list(self.definitions().resolve_asset_graph().asset_check_keys)
        latest = self.dagster.event_log_storage.get_latest_asset_check_execution_by_key(keys)
        return {
            (key.asset_key.to_user_string(), key.name): one
            for key, one in latest.items()
            if one.status.value == status
        }

    def red(self):
        return {name: one.evaluation.description for name, one in self.checks("FAILED").items()}


@pytest.fixture
def graph(lake):
    with instance.open_instance(lake) as dagster:
        yield Graph(lake, dagster)
