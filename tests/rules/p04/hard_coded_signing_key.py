import os

import jwt
from flask import Flask

app = Flask(__name__)
app.secret_key = "dev"  #! hard-coded-signing-key
app.config["SECRET_KEY"] = os.environ.get("SECRET_KEY") or "guess"  #! hard-coded-signing-key
JWT_SECRET = os.getenv("JWT_SECRET", "change-me")  #! hard-coded-signing-key
SESSION_SECRET = os.environ["SESSION_SECRET"]
COOKIE_SECRET = "COOKIE_SECRET"
KEY = "secret"  #! hard-coded-signing-key


class TestingConfig:
    SECRET_KEY = "key"  #! hard-coded-signing-key:hardening


def create_token(claims):
    return jwt.encode(claims, KEY)
