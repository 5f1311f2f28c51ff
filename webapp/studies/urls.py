from django.urls import include, path
from rest_framework.routers import SimpleRouter

from webapp.studies import api, views

router = SimpleRouter()
router.register("studies", api.StudyViewSet)

urlpatterns = [
    path("studies/", views.worklist, name="studies"),
    path("studies/phantom.png", views.phantom, name="phantom"),
    path("studies/<uuid:pk>/", views.study, name="study"),
    path("studies/<uuid:pk>/<uuid:analysis>/", views.study, name="study"),
    path("api/v1/", include(router.urls)),
]
