from django.urls import include, path
from rest_framework.routers import SimpleRouter

from webapp.egress import api, views

router = SimpleRouter()
router.register("egress", api.DepartureViewSet)

urlpatterns = [
    path("federation/egress/", views.egress, name="egress"),
    path("api/v1/", include(router.urls)),
]
