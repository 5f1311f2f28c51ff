from django.urls import include, path
from rest_framework.routers import SimpleRouter

from webapp.runs import api, views

router = SimpleRouter()
router.register("runs", api.RunViewSet)

urlpatterns = [
    path("runs/", views.runs, name="runs"),
    path("runs/new/", views.new_run, name="new-run"),
    path("runs/compare/", views.compare_runs, name="compare-runs"),
    path("runs/<uuid:pk>/", views.run, name="run"),
    path("api/v1/", include(router.urls)),
]
