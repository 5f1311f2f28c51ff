from rest_framework import serializers

from federation.plans import Aggregation
from federation.reports import Outcome
from inference.models.recipes import MOST_ROUNDS, Strategy
from inference.privacy.terms import DELTA, LEAST_EPSILON, MOST_EPSILON
from webapp.rest import TaskField
from webapp.runs.models import DEADLINE_MINUTES, Participation, Round, Run
from webapp.sites.models import Site


def site_list(help_text: str) -> serializers.ListField:
    site = serializers.PrimaryKeyRelatedField(
        queryset=Site.objects.joined(),
        pk_field=serializers.IntegerField(min_value=0, max_value=2**31),
        error_messages={"does_not_exist": "No site with the id {pk_value} has joined."},
    )
    return serializers.ListField(child=site, required=False, max_length=1000, help_text=help_text)


class NewSitesSerializer(serializers.Serializer):
    sites = site_list("Sites that train, by id.")
    evaluators = site_list("Sites that only test the model, on all their patients.")


class RosterSerializer(NewSitesSerializer):
    task = TaskField()
    sites = site_list("Sites that train, by id. Without it, every site that has joined and is no evaluator.")


class NewRunSerializer(RosterSerializer):
    recipe = serializers.ChoiceField(["default", "published"], default="default")
    overrides = serializers.DictField(required=False, help_text="Fields of that recipe to change, such as `epochs`.")
    rounds = serializers.IntegerField(
        min_value=1, max_value=MOST_ROUNDS, required=False, help_text="Without it, the recipe's."
    )
    strategy = serializers.ChoiceField([one.value for one in Strategy], required=False)
    aggregation = serializers.ChoiceField([one.value for one in Aggregation], default=Aggregation.MASKED.value)
    start_over = serializers.BooleanField(default=False, help_text="Do not build on the task's current model.")
    siloed = serializers.BooleanField(default=True, help_text="Each site also trains alone, for comparison.")
    trial = serializers.BooleanField(default=False, help_text="The model is never served.")
    epsilon = serializers.FloatField(
        min_value=LEAST_EPSILON,
        max_value=MOST_EPSILON,
        required=False,
        allow_null=True,
        help_text="Makes the run differentially private for each patient. It then has no siloed models.",
    )
    delta = serializers.FloatField(required=False, help_text=f"With `epsilon`. Without it, {DELTA:g}.")
    usual = serializers.DictField(
        required=False,
        child=serializers.ListField(child=serializers.FloatField(), min_length=2, max_length=2),
        help_text="With `epsilon`: a rough public mean and deviation of each column that Wardround does not know.",
    )
    deadline = serializers.IntegerField(
        min_value=1,
        max_value=30 * 24 * 60,
        default=DEADLINE_MINUTES,
        help_text="Minutes for a site to answer a request.",
    )


class RangeSerializer(serializers.Serializer):
    at_least = serializers.IntegerField()
    at_most = serializers.IntegerField()


class ForecastSerializer(serializers.Serializer):
    trainers = serializers.IntegerField()
    threshold = serializers.IntegerField(help_text="How many of them a round needs.")
    dropouts = serializers.IntegerField(help_text="How many of them a round can do without.")
    hours_with_quorum = serializers.FloatField(help_text="Of each day, in which enough of them train.")
    hours_with_all = serializers.FloatField()
    sharing = serializers.IntegerField(help_text="How many of them share their counts.")
    without_data = serializers.ListField(
        child=serializers.CharField(), help_text="Those that have no dataset to offer."
    )
    patients = RangeSerializer(allow_null=True)
    classes = serializers.DictField(child=RangeSerializer())


class SpanSerializer(serializers.Serializer):
    topic = serializers.CharField()
    outcome = serializers.ChoiceField([outcome.value for outcome in Outcome])
    start = serializers.FloatField(help_text="Seconds into the round.")
    seconds = serializers.FloatField()


class LaneSerializer(serializers.Serializer):
    site = serializers.IntegerField()
    name = serializers.CharField()
    seconds = serializers.FloatField(help_text="That the coordinator has waited for this site.")
    straggler = serializers.BooleanField()
    deadline = serializers.DateTimeField(allow_null=True, help_text="Of the request that it has yet to answer.")
    spans = SpanSerializer(many=True)


class TimelineSerializer(serializers.Serializer):
    round = serializers.IntegerField()
    seconds = serializers.FloatField()
    lanes = LaneSerializer(many=True)


class ParticipationSerializer(serializers.ModelSerializer):
    id = serializers.IntegerField(source="site_id")
    name = serializers.CharField(source="site.name")
    state = serializers.CharField(
        help_text="invited, enrolled, declined, paused, withdrawn, offline, resting or revoked."
    )
    last_seen = serializers.DateTimeField(source="site.last_seen", allow_null=True)

    class Meta:
        model = Participation
        fields = [
            *("id", "name", "place", "evaluates_only", "state", "stage", "refusal", "last_seen", "approves_amendment"),
            *("bytes_sent", "bytes_received", "serves_model"),
        ]


class RoundSiteSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    asked = serializers.BooleanField()
    answered = serializers.BooleanField(help_text="Its part is in the round's model.")
    missed = serializers.BooleanField(help_text="It is to train, and its part is not.")
    patients = serializers.IntegerField(allow_null=True)
    loss = serializers.FloatField(allow_null=True)
    metric = serializers.FloatField(allow_null=True)
    epsilon = serializers.FloatField(allow_null=True, help_text="Spent up to this round, in a private run.")


class RoundSerializer(serializers.ModelSerializer):
    sites = RoundSiteSerializer(many=True)

    class Meta:
        model = Round
        fields = ["number", "kind", "loss", "metric", "metric_name", "seconds", "traffic", "sites"]


class RunSerializer(serializers.ModelSerializer):
    plan = serializers.DictField()
    amendment = serializers.DictField(allow_null=True, help_text="The plan with a longer roster, until it is approved.")
    card = serializers.DictField(
        allow_null=True, help_text="Its model's, with `evaluation` and `siloed` on all sites' test patients."
    )
    dead = serializers.BooleanField(help_text="It should be running, and no worker has tended it for ten seconds.")
    privacy_spent = serializers.FloatField(allow_null=True, help_text="ε so far. Null unless the plan is private.")
    threshold = serializers.IntegerField(source="parsed_plan.threshold", help_text="How many sites a round needs.")
    sites = ParticipationSerializer(source="participations", many=True)

    class Meta:
        model = Run
        fields = [
            *("id", "task", "status", "reason", "dead", "round", "model", "card", "deadline"),
            *("plan", "plan_hash", "amendment", "threshold", "privacy_spent", "sites", "created", "updated"),
        ]
