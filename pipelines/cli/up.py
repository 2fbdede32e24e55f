"""The command that keeps running: `up`."""

import signal
import time
from typing import Annotated

import typer

from perflake.pipelines.cli.options import LakeOption
from perflake.pipelines.cli.output import tell
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.store.lake import Lake

app = typer.Typer()

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@app.command()
def up(
    dagster_port: Annotated[
        int, typer.Option(min=1, max=65535, help="The Dagster UI's port.")
    ] = 3000,
    ui_port: Annotated[int, typer.Option(help="Reserved for the dashboard; unused.")] = 8501,
    lake: LakeOption = None,
) -> None:
    """Run the Dagster UI, the schedules and the inbox sensor on loopback, until Ctrl-C."""
    from perflake.pipelines import services

    def stop(*_: object) -> None:
        for number in _STOP_SIGNALS:  # a second Ctrl-C must not cut the clean-up short
            signal.signal(number, signal.SIG_IGN)
        tell("Stopping...")
        raise typer.Exit

    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, stop)

    opened = Lake.create(lake)
    tell("Starting Dagster...")
    with services.dagster(opened, dagster_port) as process:
        print(f"Dagster UI  http://{services.HOST}:{dagster_port}")
        print(f"Inbox       {opened.inbox}")
        print(f"Warehouse   {opened.database}")
        print(f"Log         {services.log_path(opened)}", flush=True)
        tell("Press Ctrl-C to stop.")
        while process.poll() is None:
            time.sleep(0.5)
    raise PerflakeError(f"Dagster stopped by itself. Its log is {services.log_path(opened)}.")
