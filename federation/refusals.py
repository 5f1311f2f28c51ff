"""All that a site ever says about a failure. Fixed sentences, so that no local text reaches the coordinator."""

from enum import StrEnum

from federation.plans import MINIMUM_PATIENTS


class Refusal(StrEnum):
    OUTSIDE_PLAN = "The request is not part of the plan that this site approved."
    MALFORMED = "The site could not read the request. Check that both ends run the same release."
    OTHER_PREPROCESSING = "The site prepares studies differently from the plan. Run the same release at both ends."
    TOO_FEW_PATIENTS = f"The site has fewer than {MINIMUM_PATIENTS} patients for this task. Import more there."
    OUT_OF_TURN = "The site was asked for a step of a sum twice or out of order. It will join the next sum."
    BAD_PEERS = "The other sites' keys, shares or signatures do not match the approved roster."
    TOO_FEW_SITES = "The sum would cover fewer sites than the plan allows."
    TOO_FEW_ROWS = "The sum would cover too few studies to hide who is in it."
    OTHER_COHORT = (
        "The site has already released this answer for another group of sites. "
        "Bring that group back, or plan a new run."
    )
    PRIVACY_SPENT = "The site has spent this step's privacy on another question. Plan a new run."
    NOT_THE_SUM = "What the site was asked to decrypt is not the sum of the updates of the sites that it covers."
    OTHER_MODEL = "The site has already answered this for another model, and answers for one a round."
    OUT_OF_RANGE = "The site's result is too large to add, or is not a number."
    LOCAL_FAILURE = "The site could not do its part. Its admin will find the cause in its log."
    UNREADABLE_REPLY = "The site's reply could not be used. Check that both ends run the same release."


class RefusalError(Exception):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.value)
        self.refusal = refusal


def require(condition: object, otherwise: Refusal) -> None:
    if not condition:
        raise RefusalError(otherwise)
