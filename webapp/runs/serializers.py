from rest_framework import serializers

from webapp.rest import TaskField
from webapp.runs.models import Participation, Round, Run
from webapp.sites.models import Site

DEFAULT_ROUNDS = 5


class NewRunSerializer(serializers.Serializer):
    task = TaskField()
    rounds = serializers.IntegerField(min_value=1, max_value=200, default=DEFAULT_ROUNDS)
    sites = serializers.ListField(
        child=serializers.PrimaryKeyRelatedField(
            queryset=Site.objects.joined(),
            pk_field=serializers.IntegerField(),
            error_messages={"does_not_exist": "No site with the id {pk_value} has joined."},
        ),
        required=False,
        help_text="The roster, by id. Without it, every site that has joined.",
    )


class ParticipationSerializer(serializers.ModelSerializer):
    id = serializers.IntegerField(source="site_id")
    name = serializers.CharField(source="site.name")
    state = serializers.CharField(help_text="invited, enrolled, declined, paused, withdrawn, offline or revoked.")

    class Meta:
        model = Participation
        fields = ["id", "name", "state", "stage", "refusal", "bytes_sent", "bytes_received", "serves_model"]


class RoundSiteSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    asked = serializers.BooleanField()
    answered = serializers.BooleanField()
    patients = serializers.IntegerField(allow_null=True)
    loss = serializers.FloatField(allow_null=True)
    metric = serializers.FloatField(allow_null=True)


class RoundSerializer(serializers.ModelSerializer):
    sites = RoundSiteSerializer(many=True)

    class Meta:
        model = Round
        fields = ["number", "kind", "loss", "metric", "metric_name", "seconds", "sites"]


class RunSerializer(serializers.ModelSerializer):
    plan = serializers.DictField()
    threshold = serializers.IntegerField(source="parsed_plan.threshold", help_text="How many sites a round needs.")
    sites = ParticipationSerializer(source="participations", many=True)

    class Meta:
        model = Run
        fields = [
            *("id", "task", "status", "reason", "round", "model"),
            *("plan", "plan_hash", "threshold", "sites", "created", "updated"),
        ]
