from django.urls import path
from django.views.generic import RedirectView
from rest_framework.routers import SimpleRouter

from webapp.datasets import views as datasets
from webapp.datasets.api import DatasetViewSet
from webapp.enrollments import views as enrollments
from webapp.enrollments.api import EnrollmentViewSet
from webapp.global_models import views as models
from webapp.global_models.api import ModelViewSet, TaskViewSet
from webapp.membership import views as membership
from webapp.membership.api import MembershipView
from webapp.studies import views as studies
from webapp.studies.api import StudyViewSet
from webapp.urls.common import routes

router = SimpleRouter()
router.register("studies", StudyViewSet)
router.register("datasets", DatasetViewSet)
router.register("enrollments", EnrollmentViewSet)
router.register("models", ModelViewSet)
router.register("tasks", TaskViewSet, basename="task")

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="studies"), name="home"),
    path("studies/", studies.worklist, name="studies"),
    path("studies/phantom.png", studies.phantom, name="phantom"),
    path("studies/<uuid:pk>/", studies.study, name="study"),
    path("datasets/", datasets.datasets, name="datasets"),
    path("models/", models.models, name="models"),
    path("federation/", membership.federation, name="federation"),
    path("enrollments/<uuid:pk>/", enrollments.enrollment, name="enrollment"),
    path("api/v1/membership/", MembershipView.as_view(), name="api-membership"),
    *routes(router),
]
