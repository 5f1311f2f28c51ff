from django.urls import include, path
from rest_framework.routers import SimpleRouter

from webapp.runs import api, views

router = SimpleRouter()
router.register("runs", api.RunViewSet)

urlpatterns = [
    path("runs/", views.runs, name="runs"),
    path("runs/<uuid:pk>/", views.run, name="run"),
    path("api/v1/", include(router.urls)),
]
