from django.urls import path

from webapp.guide import api, views

urlpatterns = [
    path("guide/", views.guide, name="guide"),
    path("api/v1/guide/", api.GuideViewSet.as_view({"get": "list"})),
]
