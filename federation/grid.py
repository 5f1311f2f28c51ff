"""Flower's grid over a mailbox that sites call in to."""

import time
from collections.abc import Iterable, Iterator

from flwr.app import Message, RecordDict
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.serverapp import Grid
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

from federation.mailbox import Letter, Mailbox
from federation.refusals import Refusal, RefusalError
from federation.roll_call import Patience
from federation.wire import as_error, decode, encode

RUN_ID = 1  # a mailbox serves one run, and a plan's hash is what names it


class MailboxGrid(Grid):
    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        self._run = Run.create_empty(RUN_ID)
        self._waiting: dict[int, Message] = {}  # by node: the mailbox keeps one message for each
        # `Message()` reads this process-wide identity, which Flower's runtime would have set. It is not public API.
        TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = RUN_ID, SUPERLINK_NODE_ID, RUN_ID

    def set_run(self, run: Run) -> None:
        self._run = run

    @property
    def run(self) -> Run:
        return self._run

    def create_message(
        self, content: RecordDict, message_type: str, dst_node_id: int, group_id: str, ttl: float | None = None
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def get_node_ids(self) -> list[int]:
        return self._mailbox.nodes()

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        ids = []
        for message in messages:
            node = message.metadata.dst_node_id
            ids.append(self._mailbox.post(node, encode(message)))
            message.metadata.__dict__["_message_id"] = ids[-1]  # as Flower's own grids do: it has no setter
            self._waiting[node] = message
        return ids

    def pull_messages(self, message_ids: Iterable[str]) -> Iterator[Message]:
        """Goes on for as long as replies keep coming, so that a quick step of a sum waits for no poll."""
        requests = {message.metadata.message_id: message for message in self._waiting.values()}
        requests = {message_id: requests[message_id] for message_id in message_ids if message_id in requests}
        while requests and (letters := self._mailbox.collect(list(requests))):
            while letters:
                # Who answered what is taken from the mailbox, which has authenticated the site, and not from the reply.
                message_id = next(iter(letters))
                request = self._waiting.pop(requests.pop(message_id).metadata.dst_node_id)
                yield _reply(request, letters.pop(message_id))

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> list[Message]:
        patience = Patience()
        deadline = time.monotonic() + (patience.reply if timeout is None else timeout)
        ids = self.push_messages(messages)
        replies = list(self.pull_messages(ids))
        while len(replies) < len(ids) and time.monotonic() < deadline:
            time.sleep(patience.poll)
            replies += self.pull_messages(ids)
        return replies


def _reply(request: Message, letter: Letter) -> Message:
    try:
        reply = decode(letter)
    except RefusalError:
        return Message(as_error(Refusal.UNREADABLE_REPLY), reply_to=request)
    return Message(reply.error if reply.has_error() else reply.content, reply_to=request)
