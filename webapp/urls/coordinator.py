from webapp.urls.common import routes

urlpatterns = routes("sites", "runs", "mailbox", home="runs")
