from argparse import Namespace

from django.core.management import execute_from_command_line


def run(options: Namespace) -> None:
    execute_from_command_line(["wardround manage", *options.arguments])
