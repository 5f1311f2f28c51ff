from django.urls import path

from webapp.monitor import api, views

urlpatterns = [
    path("monitor/", views.monitor, name="monitor"),
    path("api/v1/monitor/<slug:task>/", api.TrendsView.as_view()),
]
