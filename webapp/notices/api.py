from rest_framework import serializers

from webapp.accounts.access import EVERYONE
from webapp.lists import ComputedList
from webapp.notices.current import Notice, notices_for


class NoticeSerializer(serializers.Serializer):
    kind = serializers.CharField(help_text="plan, model or run.")
    title = serializers.CharField()
    detail = serializers.CharField()
    path = serializers.CharField(help_text="Of the page where one acts on it.")


class NoticeViewSet(ComputedList):
    """What is waiting for the caller to act."""

    roles = EVERYONE
    serializer_class = NoticeSerializer

    def items(self) -> list[Notice]:
        return notices_for(self.request.user)
