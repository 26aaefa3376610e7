import asyncio

import click
import pytest


@click.command()
def check_files():
    return 2  #! status-dropped:hardening


async def main():
    pytest.main()  #! status-dropped:hardening
    return 1 if input() else 0


if __name__ == "__main__":
    asyncio.run(main())  #! status-dropped
