"""Finding known terms in the free text that scanners, radiographers and file names supply."""

import re
import unicodedata


def terms(pattern: str) -> re.Pattern[str]:
    """Alternatives, split at white space, that each match from the start of a word. `_` ends a word or joins two.

    So `knee` finds "Knees", `hip_` does not find "hippocampus", and `dark_?fluid` allows a separator.
    """
    return re.compile("_(?:" + "|".join(pattern.split()) + ")")


def words(text: str) -> str:
    """Text as `terms` searches it: lower case, without accents, and with `_` around every word."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    plain = unicodedata.normalize("NFC", plain).casefold().replace("+", "_plus_")
    return re.sub(r"[\W_]+", "_", f"_{plain}_")
