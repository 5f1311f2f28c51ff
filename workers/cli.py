"""The `wardround` command. It imports only what the chosen command needs."""

import argparse
import importlib
import os
import sys
from pathlib import Path
from typing import NoReturn

from inference.errors import Refused, WeightsMissing
from inference.tasks import TASKS
from workers.commands.compare import add_arguments as comparing
from workers.commands.upload import add_arguments as uploading
from workers.processes import end_with_parent


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {' '.join(message.split())}\n")


def port(text: str) -> int:
    if not 0 < int(text) < 2**16:
        raise ValueError
    return int(text)


def parser() -> Parser:
    top = Parser(prog="wardround", description="Federated diagnostic imaging. For research use only.")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    demo = command("demo", "Run a coordinator and its hospitals on this machine.")
    demo.add_argument("--home", type=Path, default=Path("~/.wardround/demo"), help="default: %(default)s")
    demo.add_argument("--port", type=port, default=8000, help="the first of the ports used (default: %(default)s)")
    demo.add_argument("--sites", type=int, default=4, choices=range(1, 27), metavar="N", help="default: %(default)s")
    demo.add_argument("--data", type=Path, help="a folder of labeled sets to train on, in place of phantoms")

    serve = command("serve", "Run one installation.")
    serve.add_argument("--role", required=True, choices=["site", "coordinator"])
    serve.add_argument("--home", type=Path, help="holds its database, files and keys (default: ~/.wardround/ROLE)")
    serve.add_argument("--host", default="127.0.0.1", help="beyond loopback, only TLS is served (default: %(default)s)")
    serve.add_argument("--port", type=port, default=8000, help="default: %(default)s")
    serve.add_argument("--public-url", help="the address that browsers and sites use")
    serve.add_argument("--cert", type=Path, help="a PEM certificate chain, in place of the installation's own")
    serve.add_argument("--key", type=Path, help="that certificate's key")
    serve.add_argument("--ca", type=Path, help="a private authority for sites to trust, or for this site to")
    serve.add_argument("--behind-proxy", action="store_true", help="a proxy at --public-url does the TLS")
    serve.add_argument("--federation-port", type=port, help="a TLS port of its own for sites to call")
    serve.add_argument("--lazy", action="store_true", help="load the models at the first study, not at the start")

    worker = command("worker", "Run one Celery worker of the installation in WARDROUND_HOME. `serve` starts its own.")
    worker.add_argument("queue", choices=["inference", "federation"])
    worker.add_argument("--lazy", action="store_true", help="load the models at the first study")

    inspect = command("inspect", "Show what a study holds, and why each series is used or skipped.")
    inspect.add_argument("path", type=Path)
    inspect.add_argument("--export", type=Path, metavar="FILE", help="write the chosen series as NIfTI or PNG")

    mask = command("brain-mask", "Write the brain mask of the selected axial slices, on the input's own grid.")
    mask.add_argument("path", type=Path)
    mask.add_argument("out", type=Path, metavar="OUT.nii.gz")

    predict = command("predict", "Score studies, one for each path.")
    predict.add_argument("--task", required=True, choices=list(TASKS))
    predict.add_argument("--model", type=Path, metavar="FILE", help="default: the task's starter model")
    predict.add_argument("--json", action="store_true", help="print one JSON line a study")
    predict.add_argument("paths", type=Path, nargs="+", metavar="PATH")

    for reader in (inspect, mask, predict):
        reader.add_argument("--series", metavar="ID", help="use this series, as `inspect` lists it")
    inspect.add_argument("--task", choices=list(TASKS), help="choose the series for this task")

    comparing(command("compare", "Train siloed, federated and pooled models on one dataset, and compare them."))
    uploading(command("upload", "Send studies to a site, and write their results as CSV."))

    manage = command("manage", "Run a Django command, such as changepassword, on the installation in WARDROUND_HOME.")
    manage.add_argument("arguments", nargs=argparse.REMAINDER)
    return top


def main(arguments: list[str] | None = None) -> None:
    end_with_parent()
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    top = parser()
    options = top.parse_args(arguments)
    try:
        importlib.import_module(f"workers.commands.{options.command.replace('-', '_')}").run(options)
    except (Refused, WeightsMissing, OSError) as error:
        top.error(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
