import math
from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from webapp.rest import TaskField
from webapp.studies.models import Analysis, Label, Status, Study
from webapp.uploads import FilesSerializer

SEXES = {"": "", "f": "F", "female": "F", "m": "M", "male": "M"}


class UploadSerializer(FilesSerializer):
    task = TaskField()
    reference = serializers.CharField(max_length=200, allow_blank=True, default="", help_text="Your own, kept as is.")
    patient_id = serializers.CharField(
        max_length=200, allow_blank=True, default="", help_text="If the files have none."
    )
    age = serializers.FloatField(min_value=0, max_value=130, allow_null=True, default=None, help_text="In years.")
    sex = serializers.CharField(allow_blank=True, default="", help_text="F or M.")

    def validate_age(self, age: float | None) -> float | None:
        if age is not None and math.isnan(age):
            raise serializers.ValidationError("Give the age as a number of years.")
        return age

    def validate_sex(self, sex: str) -> str:
        if sex.lower() not in SEXES:
            raise serializers.ValidationError("Use F or M, or leave it out.")
        return SEXES[sex.lower()]


class AgainSerializer(serializers.Serializer):
    task = TaskField(required=False)
    series = serializers.CharField(max_length=300, allow_blank=True, default="", help_text="The id of a usable series.")


class NewLabelSerializer(serializers.Serializer):
    agree = serializers.BooleanField(default=False, help_text="Take the result's answer as the label.")
    labels = serializers.ListField(
        child=serializers.CharField(max_length=100),
        default=list,
        max_length=100,
        help_text="One of the task's labels, or several if it is multi-label. For brain age none: a healthy control.",
    )


class LabelSerializer(serializers.ModelSerializer):
    labels = serializers.ListField(child=serializers.CharField())
    clinician = serializers.CharField(source="clinician.username")

    class Meta:
        model = Label
        fields = ["task", "labels", "agrees", "clinician", "updated"]


class ResultSerializer(serializers.Serializer):
    status = serializers.CharField(help_text="done, refused or failed.")
    reason = serializers.CharField(allow_null=True)
    scores = serializers.DictField(child=serializers.FloatField())
    warnings = serializers.ListField(child=serializers.CharField())
    model = serializers.CharField(allow_null=True)
    worst_slice = serializers.IntegerField(allow_null=True)
    notice = serializers.CharField()


class SeriesSerializer(serializers.Serializer):
    id = serializers.CharField()
    description = serializers.CharField()
    modality = serializers.CharField()
    images = serializers.IntegerField()
    used = serializers.BooleanField()
    usable = serializers.BooleanField()
    reason = serializers.CharField()


class SliceSerializer(serializers.Serializer):
    image = serializers.CharField()
    mask = serializers.CharField()


class AnalysisSerializer(serializers.ModelSerializer):
    result = ResultSerializer(allow_null=True)
    series = SeriesSerializer(many=True)
    slices = serializers.SerializerMethodField()

    class Meta:
        model = Analysis
        fields = ["id", "task", "status", "stage", "result", "series", "slices", "created", "updated"]

    @extend_schema_field(SliceSerializer(many=True))
    def get_slices(self, analysis: Analysis) -> list[dict[str, str]]:
        where: dict[str, Any] = {"pk": analysis.study_id, "analysis": analysis.id}
        return [
            {
                layer: reverse("study-picture", kwargs={**where, "layer": layer, "index": i})
                for layer in ("image", "mask")
            }
            for i in range(analysis.slices)
        ]


class StudySerializer(serializers.ModelSerializer):
    """A study with its latest analysis."""

    task = serializers.CharField(source="latest.task")
    status = serializers.ChoiceField(Status.choices, source="latest.status")
    stage = serializers.CharField(source="latest.stage")
    result = ResultSerializer(source="latest.result", allow_null=True)
    series = SeriesSerializer(source="latest.series", many=True)

    class Meta:
        model = Study
        fields = [
            *("id", "reference", "patient_id", "patient_name", "age", "sex"),
            *("task", "status", "stage", "result", "series", "created", "updated"),
        ]
