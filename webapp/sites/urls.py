from django.urls import include, path
from rest_framework.routers import SimpleRouter

from webapp.sites import api, views

router = SimpleRouter()
router.register("sites", api.SiteViewSet)

urlpatterns = [
    path("sites/", views.sites, name="sites"),
    path("api/v1/", include(router.urls)),
]
