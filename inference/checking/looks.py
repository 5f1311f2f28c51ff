"""What a view can be told to be."""

from enum import StrEnum


class Look(StrEnum):
    HEAD_MR = "head-mr"
    FRONTAL_FILM = "frontal-film"
    HEAD_CT = "head-ct"
    LATERAL_FILM = "lateral-film"
    TURNED_FILM = "turned-film"
    NEGATIVE_FILM = "negative-film"
    OTHER_FILM = "other-film"
    TEST_OBJECT = "test-object"
    DOCUMENT = "document"
    NOISE = "noise"
    OTHER = "other"


class Contrast(StrEnum):
    T1 = "t1"
    NOT_T1 = "not-t1"
    FUNCTIONAL = "functional"


class Facing(StrEnum):
    """Where the face is in an axial slice."""

    UP = "up"
    SIDEWAYS = "sideways"
    DOWN = "down"
