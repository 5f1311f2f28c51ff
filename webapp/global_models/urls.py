from django.urls import include, path
from rest_framework.routers import SimpleRouter

from webapp.global_models import api, views

router = SimpleRouter()
router.register("models", api.ModelViewSet, basename="model")
router.register("tasks", api.TaskViewSet, basename="task")

urlpatterns = [
    path("models/", views.models, name="models"),
    path("models/<slug:version>/", views.card, name="model"),
    path("models/<slug:version>/beside/<slug:other>/", views.compare, name="compare-models"),
    path("api/v1/", include(router.urls)),
]
