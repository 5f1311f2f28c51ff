from django.urls import path

from webapp.membership import api, views

urlpatterns = [
    path("federation/", views.federation, name="federation"),
    path("api/v1/membership/", api.MembershipView.as_view(), name="api-membership"),
]
