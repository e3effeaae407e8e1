"""`holdoutguard demo`."""

import click

from holdoutguard import extras


@click.command()
@click.option("--seed", type=click.IntRange(0), help="For a repeatable split and search.")
def demo(seed: int | None) -> None:
    """Run one search with and without the guard, on a service of its own."""
    with extras.requires("demo"):
        import holdoutguard_service.server.serve  # noqa: F401
        from holdoutguard.demo import run_demo

    run_demo(seed, click.echo)


COMMANDS = [demo]
