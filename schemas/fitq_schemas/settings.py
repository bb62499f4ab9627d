"""Settings, each read from the environment variable FITQ_<NAME>."""

from pydantic import ByteSize, NonNegativeFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from fitq_schemas.problems import Refusal


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FITQ_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True)

    redis_url: SecretStr = SecretStr("")
    redis_max_memory: ByteSize | None = None
    allowed_hosts: str = ""
    drain_seconds: NonNegativeFloat = 5
    table_cache_bytes: ByteSize = ByteSize(256 * 2**20)

    max_body_bytes: ByteSize = ByteSize(512 * 10**6)
    max_spec_bytes: ByteSize = ByteSize(4 * 10**6)
    max_cells: PositiveInt = 50_000_000
    max_columns: PositiveInt = 20_000
    max_design_cells: PositiveInt = 100_000_000
    max_levels: PositiveInt = 1_000
    max_lambdas: PositiveInt = 1_000
    max_folds: PositiveInt = 1_000
    max_queued_jobs: PositiveInt = 100_000

    def enforce(self, limit: str, count: int, what: str, way_out: str, *, at: str | None = None) -> None:
        """Refuse a `count` of `what` that is past the setting named `limit`."""
        allowed = getattr(self, limit)
        if count > allowed:
            raise Refusal(
                "too_large",
                f"{count:,} {what} are more than the limit of {allowed:,}; {way_out}, or raise FITQ_{limit.upper()}",
                at=at,
            )
