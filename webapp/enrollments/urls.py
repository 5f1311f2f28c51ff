from django.urls import include, path
from rest_framework.routers import SimpleRouter

from webapp.enrollments import api, views

router = SimpleRouter()
router.register("enrollments", api.EnrollmentViewSet)

urlpatterns = [
    path("enrollments/<uuid:pk>/", views.enrollment, name="enrollment"),
    path("api/v1/", include(router.urls)),
]
