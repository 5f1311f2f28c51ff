"""What a Flower message holds here: one checked JSON body and one flat buffer of numbers. Nothing in it can run."""

from typing import Any, TypeVar

import numpy as np
from flwr.app import ConfigRecord, Error, Message, MessageType, RecordDict
from flwr.common.constant import ErrorCode
from flwr.common.serde import error_to_proto, message_from_proto, message_to_proto
from flwr.proto.message_pb2 import Message as ProtoMessage
from flwr.proto.message_pb2 import Metadata as ProtoMetadata
from numpy.typing import DTypeLike, NDArray
from pydantic import ValidationError

from federation.plans import Data
from federation.refusals import Refusal, RefusalError, require

Body = TypeVar("Body", bound=Data)

_RECORD = "wardround"


def pack(body: Data, values: bytes = b"") -> RecordDict:
    return RecordDict({_RECORD: ConfigRecord({"body": body.model_dump_json(), "values": values})})


def body_of(content: RecordDict, kind: type[Body]) -> Body:
    try:
        return kind.model_validate_json(_field(content, "body", str))
    except ValidationError as error:
        raise RefusalError(Refusal.MALFORMED) from error


def bytes_of(content: RecordDict) -> bytes:
    return _field(content, "values", bytes)


def values_of(content: RecordDict, dtype: DTypeLike, size: int) -> NDArray[Any]:
    values = bytes_of(content)
    require(len(values) == size * np.dtype(dtype).itemsize, Refusal.MALFORMED)
    return np.frombuffer(values, dtype)


def _field(content: RecordDict, name: str, kind: type) -> Any:
    value = content.config_records.get(_RECORD, ConfigRecord()).get(name)
    require(isinstance(value, kind), Refusal.MALFORMED)
    return value


def as_error(refusal: Refusal) -> Error:
    return Error(ErrorCode.UNKNOWN, refusal.value)


def refusal_of(error: Error) -> Refusal:
    """Only a known sentence is passed on, whatever a site or Flower's own runtime wrote."""
    return next((refusal for refusal in Refusal if refusal == error.reason), Refusal.LOCAL_FAILURE)


def encode(message: Message) -> bytes:
    return message_to_proto(message).SerializeToString()


def encode_refusal(refusal: Refusal) -> bytes:
    """For a request that is too broken to reply to. The mailbox knows which one it answers."""
    metadata = ProtoMetadata(message_type=MessageType.QUERY)
    return ProtoMessage(metadata=metadata, error=error_to_proto(as_error(refusal))).SerializeToString()


def decode(data: bytes) -> Message:
    try:
        return message_from_proto(ProtoMessage.FromString(data))
    except Exception as error:  # protobuf and Flower's records each have several ways to reject bad input
        raise RefusalError(Refusal.MALFORMED) from error
