"""Running a plan's ServerApp over a mailbox. Needs no torch."""

from pathlib import Path

from flwr.app import Context, RecordDict
from flwr.common.constant import SUPERLINK_NODE_ID

from federation.grid import RUN_ID, MailboxGrid
from federation.mailbox import Mailbox
from federation.plans import Plan
from federation.reports import Observer
from federation.roll_call import Patience
from federation.server_app import MODEL_FILE, server_app


def coordinate(
    plan: Plan, mailbox: Mailbox, observer: Observer, folder: Path, patience: Patience | None = None
) -> Path:
    """The finished model file. Called again with the same folder, it resumes at the unfinished round."""
    app = server_app(plan, observer, folder, patience or Patience())
    app(MailboxGrid(mailbox), Context(RUN_ID, SUPERLINK_NODE_ID, {}, RecordDict(), {}))
    return folder / MODEL_FILE
