from django.contrib.auth.password_validation import validate_password
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from webapp.accounts import actions
from webapp.accounts.access import EVERYONE, MANAGERS, has_role
from webapp.accounts.models import Role, Token, User
from webapp.rest import NUMBER_PATTERN, valid


class UserSerializer(serializers.ModelSerializer):
    password = serializers.CharField(
        max_length=200, trim_whitespace=False, allow_blank=True, write_only=True, validators=[validate_password]
    )

    class Meta:
        model = User
        fields = ["id", "username", "password", "email", "role", "is_active", "last_login"]
        read_only_fields = ["username", "last_login"]


class CredentialsSerializer(serializers.Serializer):
    username = serializers.CharField(max_length=150, validators=[User.username_validator])
    password = serializers.CharField(max_length=200, trim_whitespace=False, validators=[validate_password])


class NewUserSerializer(CredentialsSerializer):
    role = serializers.ChoiceField(Role.choices)
    email = serializers.EmailField(max_length=254, allow_blank=True, default="", help_text="For notices.")


class SetupSerializer(CredentialsSerializer):
    secret = serializers.CharField(allow_blank=True)
    token_name = serializers.CharField(max_length=100, required=False, help_text="Also issue a token of this name.")


class TokenSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username", read_only=True)

    class Meta:
        model = Token
        fields = ["id", "name", "user", "created", "last_used"]


class IssuedTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="Shown this once.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]


def _issue(user: User, name: str) -> Response:
    token, secret = actions.issue_token(user, name)
    return Response({**TokenSerializer(token).data, "token": secret}, 201)


class SetupView(APIView):
    authentication_classes = ()
    permission_classes = ()

    @extend_schema(request=SetupSerializer, responses={201: IssuedTokenSerializer, 204: None})
    def post(self, request: Request) -> Response:
        """Create the first user, with the secret from the link that the first start prints."""
        fields = valid(SetupSerializer, request)
        token_name = fields.pop("token_name", None)
        user = actions.set_up(**fields)
        return _issue(user, token_name) if token_name else Response(status=204)


class UserViewSet(viewsets.ReadOnlyModelViewSet):
    roles = MANAGERS
    queryset = User.objects.all()
    serializer_class = UserSerializer
    lookup_value_regex = NUMBER_PATTERN

    @extend_schema(request=NewUserSerializer, responses={201: UserSerializer})
    def create(self, request: Request) -> Response:
        return Response(UserSerializer(actions.add_user(**valid(NewUserSerializer, request))).data, 201)

    def partial_update(self, request: Request, pk: str) -> Response:
        user = self.get_object()
        actions.change_user(user, request.user, **valid(UserSerializer, request, partial=True))
        return Response(UserSerializer(user).data)


class TokenViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet):
    """The caller's own API tokens. Those who manage users see everyone's, and can revoke them."""

    roles = EVERYONE
    queryset = Token.objects.none()
    serializer_class = TokenSerializer
    lookup_value_regex = NUMBER_PATTERN

    def get_queryset(self) -> QuerySet[Token]:
        tokens = Token.objects.select_related("user")
        return tokens if has_role(self.request.user, MANAGERS) else tokens.filter(user_id=self.request.user.pk)

    @extend_schema(responses={201: IssuedTokenSerializer})
    def create(self, request: Request) -> Response:
        return _issue(request.user, **valid(TokenSerializer, request))
