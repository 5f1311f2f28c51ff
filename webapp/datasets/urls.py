from django.urls import include, path
from rest_framework.routers import SimpleRouter

from webapp.datasets import api, views

router = SimpleRouter()
router.register("datasets", api.DatasetViewSet)

urlpatterns = [
    path("datasets/", views.datasets, name="datasets"),
    path("datasets/<uuid:pk>/", views.dataset, name="dataset"),
    path("api/v1/", include(router.urls)),
]
