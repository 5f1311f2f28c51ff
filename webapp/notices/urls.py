from django.urls import path

from webapp.notices import api

urlpatterns = [path("api/v1/notices/", api.NoticeViewSet.as_view({"get": "list"}), name="notice-list")]
