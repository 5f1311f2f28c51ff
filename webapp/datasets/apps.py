from django.apps import AppConfig
from django.db.models.signals import pre_delete


class DatasetsConfig(AppConfig):
    name = "webapp.datasets"

    def ready(self) -> None:
        from webapp.datasets.clinicians import forget_study

        pre_delete.connect(forget_study, "studies.Label")
