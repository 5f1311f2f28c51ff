from argparse import Namespace

from django.conf import settings
from django.core.management import execute_from_command_line
from django.db import OperationalError

from inference.errors import Refused


def run(options: Namespace) -> None:
    try:
        execute_from_command_line(["wardround manage", *options.arguments])
    except OperationalError as error:
        raise Refused(f"The database of {settings.HOME.path} cannot be used: {error}. Set WARDROUND_HOME.") from None
