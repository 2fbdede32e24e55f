"""The collector. It is zipped and sent to the runner for each job.

There it may use only Python 3.10, PyTorch and dagster_pipes (which travels with it), so its
imports are relative and nothing of perflake's is among them.

    agent       one per job: starts the measuring here or through Slurm, and reports results
    supervisor  holds the devices' locks, and outlives a kernel that hangs or crashes
    worker      a process on one device that measures one shape after another
    ops/        each op's inputs, and the right output for them
    providers/  the kernels that are built in
"""
