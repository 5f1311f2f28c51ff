from webapp.urls.common import routes

urlpatterns = routes("studies", "datasets", "enrollments", "global_models", "membership", home="studies")
