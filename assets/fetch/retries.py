"""Trying again after a failure that may pass."""

import tenacity

from perflake.assets.fetch.fetched import TryAgain
from perflake.warehouse.settings import SourceSettings

LONGEST_WAIT_S = 300


def retrying(source: SourceSettings) -> tenacity.Retrying:
    backoff = tenacity.wait_exponential(source.retry_wait_s, max=LONGEST_WAIT_S)

    def wait(state: tenacity.RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        return max(backoff(state), error.after_s if isinstance(error, TryAgain) else 0)

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(
            lambda error: isinstance(error, TryAgain) and error.after_s <= LONGEST_WAIT_S
        ),
        stop=tenacity.stop_after_attempt(1 + source.retries),
        wait=wait,
        reraise=True,
    )
