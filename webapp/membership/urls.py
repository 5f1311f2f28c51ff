from django.urls import path

from webapp.membership import api, views

urlpatterns = [
    path("federation/", views.federation, name="federation"),
    path("api/v1/membership/", api.MembershipView.as_view(), name="api-membership"),
    path("api/v1/membership/test/", api.ConnectionView.as_view(), name="api-connection"),
    path("api/v1/policy/", api.PolicyView.as_view(), name="api-policy"),
]
