"""Calling a site's ClientApp with the letters that its link to the coordinator brings. Needs no torch."""

from pathlib import Path

from flwr.app import Context, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.serde import recorddict_from_proto, recorddict_to_proto
from flwr.proto.recorddict_pb2 import RecordDict as ProtoRecordDict

from federation.mailbox import Letter
from federation.questions import Topic
from federation.refusals import Refusal, RefusalError, require
from federation.wire import decode, encode, encode_refusal
from inference.files import write_atomically


class Responder:
    """Its state is in `folder`, so it may be killed and remade between two messages."""

    def __init__(self, app: ClientApp, node: int, folder: Path) -> None:
        self._app, self._node, self._state = app, node, folder / "flower-state"
        self._remembered = self._load_state()  # kept in memory, as the folder is removed before an ended run's process

    def answer(self, message: Letter) -> Letter:
        """The reply, which is a fixed sentence if the site refuses or fails."""
        try:
            request = decode(message)
            require(request.has_content(), Refusal.MALFORMED)
            require(request.metadata.message_type in list(Topic), Refusal.OUTSIDE_PLAN)
        except RefusalError as error:
            return encode_refusal(error.refusal)
        context = Context(request.metadata.run_id, self._node, {}, self._remembered, {})
        reply = self._app(request, context)
        # Saved before the reply leaves, so that no restart can make the site take a step twice.
        write_atomically(self._state, recorddict_to_proto(context.state).SerializeToString())
        return encode(reply)

    def _load_state(self) -> RecordDict:
        if not self._state.exists():
            return RecordDict()
        return recorddict_from_proto(ProtoRecordDict.FromString(self._state.read_bytes()))
