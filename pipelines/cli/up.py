"""The command that keeps running: `up`."""

import signal
import time
from typing import Annotated

import typer

from perflake.pipelines.cli.options import LakeOption
from perflake.pipelines.cli.output import tell
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage.lake import Lake

app = typer.Typer()

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@app.command()
def up(
    dagster_port: Annotated[
        int, typer.Option(min=1, max=65535, help="The Dagster UI's port.")
    ] = 3000,
    ui_port: Annotated[int, typer.Option(min=1, max=65535, help="The dashboard's port.")] = 8501,
    lake: LakeOption = None,
) -> None:
    """Run the dashboard, the Dagster UI, schedules and inbox on loopback, until Ctrl-C."""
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
    tell("Starting...")
    dagster = services.dagster(opened, dagster_port)
    dashboard = services.dashboard(opened, ui_port, dagster.url)
    with services.running(opened, dagster, dashboard) as processes:
        print(f"Dagster UI  {dagster.url}")
        print(f"Dashboard   {dashboard.url}")
        print(f"Inbox       {opened.inbox}")
        print(f"Warehouse   {opened.database}")
        print(f"Logs        {dagster.log.parent}", flush=True)
        tell("Press Ctrl-C to stop.")
        while not (ended := [one for p, one in processes.items() if p.poll() is not None]):
            time.sleep(0.5)
    raise PerflakeError(f"{ended[0].name} stopped by itself. Its log is {ended[0].log}.")
