from django.urls import path
from django.views.generic import RedirectView
from rest_framework.routers import SimpleRouter

from federation.signing import PREFIX
from webapp.mailbox import views as mailbox
from webapp.runs import views as runs
from webapp.runs.api import RunViewSet
from webapp.sites import views as sites
from webapp.sites.api import SiteViewSet
from webapp.urls.common import routes

router = SimpleRouter()
router.register("sites", SiteViewSet)
router.register("runs", RunViewSet)

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="runs"), name="home"),
    path("sites/", sites.sites, name="sites"),
    path("runs/", runs.runs, name="runs"),
    path("runs/<uuid:pk>/", runs.run, name="run"),
    path(f"{PREFIX}join", mailbox.join),
    path(f"{PREFIX}check-in", mailbox.check_in),
    path(f"{PREFIX}runs/<uuid:run>/next", mailbox.next_message),
    path(f"{PREFIX}runs/<uuid:run>/replies/<uuid:message>", mailbox.reply),
    path(f"{PREFIX}runs/<uuid:run>/model", mailbox.model),
    *routes(router),
]
