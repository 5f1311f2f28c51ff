#!/usr/bin/env python
"""Django's commands, on the installation in WARDROUND_HOME. The same as `wardround manage`."""

import sys

from workers.cli import main

if __name__ == "__main__":
    main(["manage", *(sys.argv[1:] or ["help"])])
