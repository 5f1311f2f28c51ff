"""Where the benchmarks find the public sets."""

import os
from argparse import ArgumentParser
from pathlib import Path


def data_folder(parser: ArgumentParser, holding: str) -> Path:
    if not (folder := os.environ.get("WARDROUND_TEST_DATA")):
        parser.error(f"Set WARDROUND_TEST_DATA to the folder that holds {holding}.")
    return Path(folder)
