"""Settings, each read from the environment variable FITQ_<NAME>."""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Literal

from pydantic import ByteSize, Field, NonNegativeFloat, PositiveInt, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from fitq_schemas.problems import Refusal

SHORTEST_WEBHOOK_KEY = 24
_KEY = re.compile(r"\s*([A-Za-z0-9_.@-]+):([!-~]+)\s*")


def _owners_by_secret(api_keys: SecretStr) -> dict[str, str]:
    owners: dict[str, str] = {}
    for place, pair in enumerate(api_keys.get_secret_value().split(",") if api_keys else (), 1):
        if not (key := _KEY.fullmatch(pair)):
            raise ValueError(
                f"entry {place} is not name:secret; use letters, digits and _.@- in a name, "
                "and printable ASCII without commas or spaces in a secret"
            )
        if owners.setdefault(key[2], key[1]) != key[1]:
            raise ValueError(f"entry {place} has another name's secret; give each name its own")
    return owners


def _webhook_keys(secret: SecretStr) -> list[bytes]:
    with suppress(ValueError):
        texts = secret.get_secret_value().split(",")
        keys = [b64decode(text.strip().removeprefix("whsec_"), validate=True) for text in texts]
        if min(map(len, keys)) >= SHORTEST_WEBHOOK_KEY:
            return keys
    raise ValueError('webhooks need a secret to sign with, such as "whsec_$(openssl rand -base64 32)"')


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FITQ_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True)

    redis_url: SecretStr = SecretStr("")
    redis_max_memory: ByteSize | None = None
    api_keys: SecretStr = SecretStr("")
    allowed_hosts: str = ""
    listen_without_keys: bool = False
    webhook_hosts: str = ""
    webhook_secret: SecretStr = Field(SecretStr(""), validate_default=True)
    log_level: Literal["info", "warning", "error"] = "info"
    drain_seconds: NonNegativeFloat = 5
    worker_memory: ByteSize | None = None
    table_cache_bytes: ByteSize = ByteSize(256 * 2**20)

    max_body_bytes: ByteSize = ByteSize(512 * 10**6)
    max_spec_bytes: ByteSize = ByteSize(4 * 10**6)
    max_cells: PositiveInt = 50_000_000
    max_columns: PositiveInt = 20_000
    max_design_cells: PositiveInt = 100_000_000
    max_levels: PositiveInt = 1_000
    max_lambdas: PositiveInt = 1_000
    max_folds: PositiveInt = 1_000
    max_samples: PositiveInt = 100_000
    max_repetitions: PositiveInt = 1_000_000
    max_kept_numbers: PositiveInt = 50_000_000
    max_queued_jobs: PositiveInt = 100_000

    @field_validator("api_keys")
    @classmethod
    def _keys_are_pairs(cls, api_keys: SecretStr) -> SecretStr:
        _owners_by_secret(api_keys)
        return api_keys

    @field_validator("webhook_secret")
    @classmethod
    def _webhooks_can_be_signed(cls, secret: SecretStr, info: ValidationInfo) -> SecretStr:
        if info.data.get("webhook_hosts"):
            _webhook_keys(secret)
        return secret

    @property
    def webhook_keys(self) -> list[bytes]:
        return _webhook_keys(self.webhook_secret)

    @property
    def owners_by_secret(self) -> dict[str, str]:
        return _owners_by_secret(self.api_keys)

    def enforce(self, limit: str, count: int, what: str, way_out: str, *, at: str | None = None) -> None:
        """Refuse a `count` of `what` that is past the setting named `limit`."""
        allowed = getattr(self, limit)
        if count > allowed:
            raise Refusal(
                "too_large",
                f"{count:,} {what} are more than the limit of {allowed:,}; {way_out}, or raise FITQ_{limit.upper()}",
                at=at,
            )
