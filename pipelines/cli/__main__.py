"""`python -m perflake.pipelines.cli`."""

from perflake.pipelines.cli import main

main()
