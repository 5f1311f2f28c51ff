import os
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from inference.errors import Refused
from inference.tasks import TASKS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="the site's address")
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="a study's file, or a folder of studies")
    parser.add_argument("--task", required=True, choices=list(TASKS))
    parser.add_argument("--token", default=os.environ.get("WARDROUND_TOKEN"), help="default: $WARDROUND_TOKEN")
    parser.add_argument("--out", type=Path, metavar="FILE", help="the CSV file (default: standard output)")
    parser.add_argument("--whole", action="store_true", help="take each folder as one study")
    parser.add_argument(
        "--ca", type=Path, metavar="FILE", help="the site's authority.pem, if its certificate is its own"
    )
    for detail in ("patient-id", "age", "sex"):
        parser.add_argument(f"--{detail}", help="for one study whose files do not say")


def run(options: Namespace) -> None:
    from webapp.studies.spreadsheet import write_studies
    from workers.uploading.finding import find_studies
    from workers.uploading.sending import Site, analyse_all

    if not options.token:
        raise Refused("Set WARDROUND_TOKEN to an API token from your account page, or give it as --token.")
    found = find_studies(options.paths, TASKS[options.task].kind, whole=options.whole)
    details = {name: value for name in ("patient_id", "age", "sex") if (value := getattr(options, name))}
    if details and len(found) > 1:
        raise Refused(f"A patient's details go with one study, and there are {len(found)}.")
    if options.out:
        options.out.touch()  # so that a path that cannot be written is known before the wait
    with closing(Site(options.url, options.token, options.ca)) as site:
        studies = analyse_all(site, found, {"task": options.task, **details})
    with open(options.out or sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=bool(options.out)) as file:
        write_studies(file, studies, [options.task])
    if lacking := sum(study["status"] not in ("done", "refused") for study in studies):
        raise Refused(
            f"{lacking} of {len(studies)} studies have no result, and the CSV says why. It is safe to run this again."
        )
