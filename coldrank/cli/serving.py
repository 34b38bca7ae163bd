"""`coldrank serve`."""

from pathlib import Path

import click

from coldrank.cli.command import command, model_argument, option


@command("""
    coldrank serve shop.model
    curl localhost:8000/search --json '{"history": ["sku-17"], "k": 5}'
    COLDRANK_TOKEN=$(cat token.txt) coldrank serve shop.model --host 0.0.0.0
""")
@model_argument
@option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Any but loopback needs a token in the environment, as COLDRANK_TOKEN.",
)
@option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    metavar="N",
    show_default=True,
    help="0 takes any free one.",
)
@option(
    "--workers",
    type=click.IntRange(1),
    metavar="N",
    help="Processes, which share one copy of the model.  [default: one a core, up to 4]",
)
def serve(path: Path, host: str, port: int, workers: int | None) -> None:
    """Answer HTTP requests, with a page to try the model on.

    A model saved over MODEL takes over without dropping a request.
    """
    from coldrank.cli import terminal
    from coldrank.service import server

    def announce(address: str) -> None:
        terminal.lines(f"Serving {path} at {address} (Ctrl-C to stop)")

    server.serve(path, host, port, workers, announce)
