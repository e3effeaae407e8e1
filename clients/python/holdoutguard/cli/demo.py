"""`holdoutguard demo`."""

import click

from holdoutguard_core import extras


@click.command()
@click.option(
    "--seed", type=click.IntRange(0), help="For the same data. The service's own draws vary."
)
def demo(seed: int | None) -> None:
    """Watch a search overfit, and then a month of retrains, on a service of its own."""
    with extras.requires("demo"):
        import holdoutguard_service.server.serve  # noqa: F401
        from holdoutguard.demo.story import run_demo

    run_demo(seed, click.echo)


COMMANDS = [demo]
