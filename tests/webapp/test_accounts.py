from webapp.accounts.actions import setup_secret
from webapp.accounts.models import Token, User

PASSWORD = "a long enough password"


def set_up(client, **changes):
    return client.post("/api/v1/setup/", {"secret": setup_secret(), "username": "ada", "password": PASSWORD, **changes})


def test_the_setup_link_creates_the_admin_once(caller):
    nobody, secret = caller(None), setup_secret()
    assert set_up(nobody, secret="guess").status_code == 400
    assert "too short" in str(set_up(nobody, password="short").json())
    assert set_up(nobody).status_code == 204
    assert User.objects.get().role == "admin"
    assert set_up(nobody, secret=secret, username="second").status_code == 409
    assert nobody.post("/sign-in/", {"login": "ada", "password": PASSWORD}).status_code == 302
    assert nobody.get("/users/").status_code == 200


def test_a_token_is_stored_hashed_and_works_until_revoked(clinician, caller):
    issued = clinician.post("/api/v1/tokens/", {"name": "script"}).json()
    script = caller(None)
    script.credentials(HTTP_AUTHORIZATION=f"Token {issued['token']}")
    assert issued["token"] not in str(list(Token.objects.values()))
    assert script.get("/api/v1/studies/").status_code == 200
    assert caller("clinician", "colleague").delete(f"/api/v1/tokens/{issued['id']}/").status_code == 404
    assert clinician.delete(f"/api/v1/tokens/{issued['id']}/").status_code == 204
    assert script.get("/api/v1/studies/").status_code == 401


def test_a_deactivated_user_loses_pages_and_tokens(admin, clinician):
    assert admin.patch(f"/api/v1/users/{clinician.user.pk}/", {"is_active": False}).status_code == 200
    assert clinician.get("/api/v1/studies/").status_code == 401
    assert clinician.get("/studies/").status_code == 302


def test_an_admin_cannot_lock_themselves_out(admin):
    assert admin.patch(f"/api/v1/users/{admin.user.pk}/", {"role": "clinician"}).status_code == 409


def test_a_new_user_needs_a_free_name_and_a_role_of_this_installation(admin):
    def add(name, role):
        return admin.post("/api/v1/users/", {"username": name, "password": PASSWORD, "role": role})

    assert "already a user" in add("ADMIN", "clinician").json()["detail"]
    assert "roles at a site" in add("new", "coordinator").json()["detail"]
    assert add("new", "clinician").status_code == 201


def test_a_session_cannot_change_anything_without_the_csrf_token(clinician):
    clinician.credentials()
    clinician.handler.enforce_csrf_checks = True
    assert clinician.post("/api/v1/tokens/", {"name": "forged"}).status_code == 403


def test_an_admin_changes_a_role_and_resets_a_password(admin, clinician, caller):
    path = f"/api/v1/users/{clinician.user.pk}/"
    assert admin.patch(path, {"role": "admin", "password": "", "email": "c@example.org"}).json()["role"] == "admin"
    assert clinician.get("/users/").status_code == 200
    assert admin.patch(path, {"password": "short"}).status_code == 400
    assert "password" not in admin.patch(path, {"password": PASSWORD}).json()
    assert clinician.get("/users/").status_code == 302
    assert caller(None).post("/sign-in/", {"login": "clinician", "password": PASSWORD}).status_code == 302
    assert admin.patch(f"/api/v1/users/{admin.user.pk}/", {"email": "a@example.org"}).status_code == 200


def test_an_admin_sees_and_revokes_anyones_token(admin, clinician):
    (token,) = clinician.get("/api/v1/tokens/").json()["results"]
    assert token["last_used"]
    assert token in admin.get("/api/v1/tokens/").json()["results"]
    assert admin.delete(f"/api/v1/tokens/{token['id']}/").status_code == 204
    assert clinician.get("/api/v1/studies/").status_code == 401


def test_the_guide_follows_what_the_site_has_done_and_is_for_admins(admin, caller):
    assert "Next: analyse a first study" in admin.get("/studies/").text
    assert "Open the guide" not in caller("clinician").get("/studies/").text
    assert [step["title"] for step in admin.get("/api/v1/guide/").json()["results"] if step["done"]] == [
        "Add a clinician"
    ]
