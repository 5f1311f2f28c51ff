import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from federation.invitations import Coordinator, Invitation
from inference.errors import Refused


def invitation(url="https://coordinator.example.org", secret="secret"):
    return Invitation(coordinator=Coordinator(url=url, key="ab" * 32), secret=secret)


@given(st.text(max_size=30), st.integers(5, 100), st.sampled_from(["", "> ", "  "]))
def test_an_invitation_survives_being_mailed(secret, width, quote):
    sent = invitation(secret=secret)
    lines = ["Here it is:", *textwrap.wrap(sent.text(), width), "Regards"]
    assert Invitation.parse("\r\n".join(quote + line for line in lines)) == sent


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (invitation().text()[:-9], "not a whole invitation"),
        (invitation().text()[:30] + invitation().text()[41:], "damaged"),
        (invitation("http://coordinator.example.org").text(), "HTTPS"),
        (invitation("file:///etc").text(), "HTTPS"),
    ],
)
def test_a_bad_invitation_is_told_why(text, cause):
    with pytest.raises(Refused, match=cause):
        Invitation.parse(text)
