from webapp.urls.common import routes

urlpatterns = routes(
    "studies", "datasets", "egress", "enrollments", "global_models", "membership", "monitor", "guide", home="studies"
)
