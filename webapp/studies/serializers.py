import math
from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from webapp.rest import TaskField
from webapp.studies.models import Analysis, Label, Status, Study
from webapp.studies.twins import twin_patient, with_twin_warning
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
    series = serializers.CharField(
        max_length=300,
        allow_blank=True,
        required=False,
        help_text="The id of a usable series, or blank for the best. Left out, an earlier choice for this task stays.",
    )


class NewLabelSerializer(serializers.Serializer):
    agree = serializers.BooleanField(default=False, help_text="Take the result's answer as the label.")
    labels = serializers.ListField(
        child=serializers.CharField(max_length=100),
        default=list,
        max_length=100,
        help_text="One of the task's labels, or several if it is multi-label. For brain age none: a healthy control.",
    )
    analysis = serializers.UUIDField(
        source="seen",
        required=False,
        help_text="The one that was looked at. If it is not the latest, the answer is 409.",
    )


class LabelSerializer(serializers.ModelSerializer):
    labels = serializers.ListField(child=serializers.CharField())
    names = serializers.ListField(child=serializers.CharField(), help_text="The labels, with a word for none.")
    clinician = serializers.CharField(source="clinician.username")

    class Meta:
        model = Label
        fields = ["task", "labels", "names", "agrees", "clinician", "updated"]


class FindingSerializer(serializers.Serializer):
    label = serializers.CharField()
    score = serializers.FloatField()
    threshold = serializers.FloatField()
    sensitivity = serializers.FloatField(allow_null=True)
    specificity = serializers.FloatField(allow_null=True)
    call = serializers.CharField(help_text="present, absent or inconclusive.")


class ResultSerializer(serializers.Serializer):
    status = serializers.CharField(help_text="done, refused or failed.")
    reason = serializers.CharField(allow_null=True)
    scores = serializers.DictField(child=serializers.FloatField())
    verdict = serializers.CharField(allow_null=True, help_text="finding, inconclusive, normal or estimate.")
    summary = serializers.CharField()
    findings = FindingSerializer(many=True)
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
    heat = serializers.CharField(required=False)


class AnalysisSerializer(serializers.ModelSerializer):
    result = ResultSerializer(allow_null=True)
    series = SeriesSerializer(many=True)
    slices = serializers.SerializerMethodField()
    oriented = serializers.BooleanField(
        help_text="The slices are axial, face up, with the patient's right on the left."
    )
    measures = serializers.DictField(child=serializers.FloatField(), help_text="What a table task read.")
    report = serializers.SerializerMethodField()

    class Meta:
        model = Analysis
        fields = [
            *("id", "task", "status", "stage", "result", "series"),
            *("slices", "oriented", "measures", "report", "created", "updated"),
        ]

    def to_representation(self, analysis: Analysis) -> dict[str, Any]:
        return with_twin_warning(super().to_representation(analysis), twin_patient(analysis.study))

    @extend_schema_field(SliceSerializer(many=True))
    def get_slices(self, analysis: Analysis) -> list[dict[str, str]]:
        layers = ("image", "mask", "heat") if analysis.heat else ("image", "mask")
        return [
            {layer: reverse("study-picture", args=[analysis.study_id, analysis.id, layer, index]) for layer in layers}
            for index in range(analysis.slices)
        ]

    def get_report(self, analysis: Analysis) -> str:
        return reverse("study-report", args=[analysis.study_id, analysis.id])


class StudySerializer(serializers.ModelSerializer):
    """A study with its latest analysis."""

    analysis = serializers.UUIDField(source="latest_id")
    task = serializers.CharField(source="latest.task")
    status = serializers.ChoiceField(Status.choices, source="latest.status")
    stage = serializers.CharField(source="latest.stage")
    result = ResultSerializer(source="latest.result", allow_null=True)
    series = SeriesSerializer(source="latest.series", many=True)
    label = LabelSerializer(allow_null=True)

    class Meta:
        model = Study
        fields = [
            *("id", "source", "reference", "patient_id", "patient_name", "age", "sex"),
            *("analysis", "task", "status", "stage", "result", "series", "review", "label", "created", "updated"),
        ]

    def to_representation(self, study: Study) -> dict[str, Any]:
        return with_twin_warning(super().to_representation(study), twin_patient(study))


class UploadedSerializer(StudySerializer):
    repeated = serializers.BooleanField(help_text="Whether an earlier upload had already made this study.")

    class Meta(StudySerializer.Meta):
        fields = [*StudySerializer.Meta.fields, "repeated"]
