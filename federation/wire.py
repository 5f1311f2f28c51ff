"""What a Flower message holds here: one checked JSON body and one flat buffer of numbers. Nothing in it can run."""

from typing import Any, TypeVar, cast

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, Error, Message, MessageType, RecordDict
from flwr.common.constant import ErrorCode
from flwr.common.serde import error_to_proto, message_from_proto, metadata_to_proto, recorddict_to_proto
from flwr.proto.message_pb2 import Message as ProtoMessage
from flwr.proto.message_pb2 import Metadata as ProtoMetadata
from numpy.typing import DTypeLike, NDArray
from pydantic import ValidationError

from federation.buffers import NOTHING, Buffer, as_buffer
from federation.mailbox import Letter
from federation.plans import Data
from federation.refusals import Refusal, RefusalError, require

Body = TypeVar("Body", bound=Data)

_RECORD = "wardround"
_VALUES = "values"


def pack(body: Data, values: NDArray[Any] = NOTHING, reply_bytes: int = 0) -> RecordDict:
    content = RecordDict({_RECORD: ConfigRecord({"body": body.model_dump_json(), "reply_bytes": reply_bytes})})
    attach(content, values)
    return content


def attach(content: RecordDict, values: NDArray[Any], name: str = _VALUES) -> None:
    if values.size:
        record = content[name] = ArrayRecord({name: Array("uint8", (values.nbytes,), "raw", b"")})
        # The constructor insists on `bytes`, which would be a copy. Flower reads the field through a memoryview.
        record[name].data = as_buffer(values)  # type: ignore[assignment]


def body_of(content: RecordDict, kind: type[Body]) -> Body:
    body = content.config_records.get(_RECORD, ConfigRecord()).get("body")
    try:
        return kind.model_validate_json(body if isinstance(body, str) else "")
    except ValidationError as error:
        raise RefusalError(Refusal.MALFORMED) from error


def buffer_of(content: RecordDict, name: str = _VALUES) -> Buffer:
    array = content.array_records.get(name, ArrayRecord()).get(name)
    return NOTHING if array is None else as_buffer(array.data)


def values_of(content: RecordDict, dtype: DTypeLike, size: int, name: str = _VALUES) -> NDArray[Any]:
    values = buffer_of(content, name)
    require(len(values) == size * np.dtype(dtype).itemsize, Refusal.MALFORMED)
    return values.view(dtype)


def as_error(refusal: Refusal) -> Error:
    return Error(ErrorCode.UNKNOWN, refusal.value)


def refusal_of(error: Error) -> Refusal:
    """Only a known sentence is passed on, whatever a site or Flower's own runtime wrote."""
    return next((refusal for refusal in Refusal if refusal == error.reason), Refusal.LOCAL_FAILURE)


def encode(message: Message) -> Letter:
    envelope = ProtoMessage(metadata=metadata_to_proto(message.metadata))
    if message.has_error():
        envelope.error.CopyFrom(error_to_proto(message.error))
        return Letter(envelope.SerializeToString())
    envelope.content.CopyFrom(recorddict_to_proto(RecordDict(dict(message.content.config_records))))
    reply_bytes = message.content.config_records.get(_RECORD, ConfigRecord()).get("reply_bytes", 0)
    return Letter(envelope.SerializeToString(), buffer_of(message.content), cast(int, reply_bytes))


def encode_refusal(refusal: Refusal) -> Letter:
    """For a request that is too broken to reply to. The mailbox knows which one it answers."""
    metadata = ProtoMetadata(message_type=MessageType.QUERY)
    return Letter(ProtoMessage(metadata=metadata, error=error_to_proto(as_error(refusal))).SerializeToString())


def decode(letter: Letter) -> Message:
    try:
        message = message_from_proto(ProtoMessage.FromString(letter.envelope))
        if message.has_content():
            attach(message.content, letter.values)
    except Exception as error:  # protobuf and Flower's records each have several ways to reject bad input
        raise RefusalError(Refusal.MALFORMED) from error
    return message
