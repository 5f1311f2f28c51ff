"""Settings for either role. `wardround serve` sets the WARDROUND_ variables for every process that it starts."""

import hashlib
import os
import secrets
from pathlib import Path
from urllib.parse import urlsplit

import dj_database_url

from inference.limits import MAX_FILES
from webapp.home import Home, InstallationRole

HOME = Home(Path(os.environ.get("WARDROUND_HOME", "~/.wardround/site")).expanduser().resolve())
ROLE = HOME.role or InstallationRole.SITE
PUBLIC_URL = os.environ.get("WARDROUND_PUBLIC_URL", "http://127.0.0.1:8000")
FEDERATION_URL = os.environ.get("WARDROUND_FEDERATION_URL", PUBLIC_URL)  # what invitations tell sites to call
FEDERATION_CA = os.environ.get("WARDROUND_FEDERATION_CA")  # a PEM file, if that address has a private authority
REDIS_URL = os.environ.get("REDIS_URL")

# A wheel carries the templates and static files inside this package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

DEBUG = False
# Without a home nothing is served, and a throwaway key lets commands such as makemigrations run.
SECRET_KEY = HOME.key("django").read_text() if HOME.role else secrets.token_urlsafe(48)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"] + [
    f"[{host}]" if ":" in host else host
    for host in (urlsplit(url).hostname or "" for url in (PUBLIC_URL, FEDERATION_URL))
]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
SESSION_COOKIE_AGE = 12 * 3600
# Cookies ignore ports, so installations on one host need different names.
_COOKIE = f"wardround-{hashlib.sha256(SECRET_KEY.encode()).hexdigest()[:8]}"
SESSION_COOKIE_NAME = f"{_COOKIE}-session"
CSRF_COOKIE_NAME = f"{_COOKIE}-csrf"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "allauth",
    "allauth.account",
    "django_filters",
    "drf_spectacular",
    "rest_framework",
    "webapp.accounts",
    "webapp.datasets",
    "webapp.egress",
    "webapp.enrollments",
    "webapp.events",
    "webapp.global_models",
    "webapp.mailbox",
    "webapp.membership",
    "webapp.notices",
    "webapp.runs",
    "webapp.sites",
    "webapp.studies",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "webapp.headers.PrivatePagesMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
ROOT_URLCONF = f"webapp.urls.{ROLE}"
STATIC_URL = "/static/"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "webapp.pages.installation",
            ],
            "builtins": ["webapp.formatting"],
        },
    }
]
TIME_ZONE = "UTC"

_SQLITE = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": HOME / "wardround.sqlite3",
    "OPTIONS": {"init_command": "PRAGMA journal_mode=WAL", "transaction_mode": "IMMEDIATE", "timeout": 30},
}
DATABASES = {"default": dj_database_url.config() if os.environ.get("DATABASE_URL") else _SQLITE}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CHANNEL_LAYERS = {
    "default": {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": {"hosts": [REDIS_URL]}}
    if REDIS_URL
    else {"BACKEND": "channels.layers.InMemoryChannelLayer"}
}
CELERY_BROKER_URL = REDIS_URL or "filesystem://localhost"
CELERY_BROKER_TRANSPORT = None if REDIS_URL else "workers.broker:Transport"
CELERY_BROKER_TRANSPORT_OPTIONS = {} if REDIS_URL else {"folder": str(HOME / "broker"), "polling_interval": 0.05}
CELERY_TASK_DEFAULT_QUEUE = "federation"
CELERY_TASK_ROUTES = {"analyse_study": {"queue": "inference"}}
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = False
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"

EMAIL_HOST = os.environ.get("WARDROUND_SMTP_HOST", "")  # without one, no email is sent
EMAIL_PORT = int(os.environ.get("WARDROUND_SMTP_PORT", 587))
EMAIL_HOST_USER = os.environ.get("WARDROUND_SMTP_USER", "")
EMAIL_HOST_PASSWORD = os.environ.get("WARDROUND_SMTP_PASSWORD", "")
EMAIL_USE_SSL = EMAIL_PORT == 465
EMAIL_USE_TLS = not EMAIL_USE_SSL and os.environ.get("WARDROUND_SMTP_TLS") != "off"
EMAIL_TIMEOUT = 30
DEFAULT_FROM_EMAIL = os.environ.get("WARDROUND_SMTP_FROM", f"wardround@{urlsplit(PUBLIC_URL).hostname}")

FILE_UPLOAD_HANDLERS = ["webapp.uploads.ToDiskHandler"]
DATA_UPLOAD_MAX_NUMBER_FILES = MAX_FILES
DATA_UPLOAD_MAX_NUMBER_FIELDS = MAX_FILES + 100
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20  # all but the files: a path for each of them

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "webapp.accounts.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["webapp.accounts.access.HasRole"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "webapp.rest.Pagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "webapp.errors.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": f"Wardround {ROLE}",
    "DESCRIPTION": "Send `Authorization: Token …` with each request. Every result is for research use only.",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SWAGGER_UI_DIST": "/static/drf_spectacular_sidecar/swagger-ui-dist",
    "SWAGGER_UI_FAVICON_HREF": "/static/icon.svg",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "ENUM_NAME_OVERRIDES": {
        "AnalysisStatus": "webapp.studies.models.Status",
        "DatasetStatus": "webapp.datasets.models.Status",
        "ModelStatus": "webapp.global_models.models.Status",
        "SiteStatus": "webapp.sites.models.Status",
        "Decision": "webapp.choices.DECISIONS",
        "RunStatus": "webapp.choices.RUN_STATUSES",
    },
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
}
