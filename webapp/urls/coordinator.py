from webapp.urls.common import routes

urlpatterns = routes("sites", "runs", home="runs")
