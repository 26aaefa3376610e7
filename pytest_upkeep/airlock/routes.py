"""The backends and models for each role: the primary one, then the fallback."""

from collections.abc import Sequence
from typing import NamedTuple

from ..host.paths import compute_digest
from ..settings import RoleSettings, Settings
from .backends.base import Backend


class ModelRoute(NamedTuple):
    backend: Backend
    role: RoleSettings
    account: str  # the key of quotas, cooldowns and past usage; also the `producer` of a review verdict

    @property
    def fingerprint(self) -> str:
        # This text is hashed into stored cache keys, so it must not depend on the name of a class.
        role_text = f"Role(model={self.role.model!r}, effort={self.role.effort!r})"
        return compute_digest(self.backend.name, self.backend.identity(), role_text)


def get_routes(settings: Settings, backends: Sequence[Backend], role: str) -> list[ModelRoute]:
    """Return a route for each of `backends`, with the model and effort that `settings` give `role`."""
    overrides = settings.roles.get(role, RoleSettings())  # type: ignore[call-overload]
    primary = RoleSettings(overrides.model or settings.model, overrides.effort or settings.effort)
    configurations = [(primary, settings.endpoint), (RoleSettings(settings.fallback_model), settings.fallback_endpoint)]
    routes = []
    for backend, (role_settings, endpoint) in zip(backends, configurations, strict=False):
        # Each server has its own limits, and those of an API key are separate from a subscription's.
        account = f"{backend.name}/{role_settings.model or 'default'}"
        if host := endpoint.partition("://")[2].partition("/")[0].rpartition("@")[2]:
            account += f" at {host}"
        if settings.auth == "key":
            account += " by key"
        routes.append(ModelRoute(backend, role_settings, account))
    return routes
