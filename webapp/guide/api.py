from rest_framework import serializers

from webapp.accounts.access import ADMINS
from webapp.guide.steps import Step, steps
from webapp.lists import ComputedList


class StepSerializer(serializers.Serializer):
    title = serializers.CharField()
    advice = serializers.CharField()
    path = serializers.CharField(help_text="Of the page where it is done.")
    done = serializers.BooleanField()


class GuideViewSet(ComputedList):
    """The steps from an empty installation to a site that takes part in a run."""

    roles = ADMINS
    serializer_class = StepSerializer

    def items(self) -> list[Step]:
        return steps()
