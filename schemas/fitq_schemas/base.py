"""What every part of a request shares: strict types, and one clear error for each mistake."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, ValidationError, WrapValidator
from pydantic_core import PydanticCustomError

SEEDS = 2**53
DAY = 86_400
DEFAULT_RETENTION = 7 * DAY


class Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def expecting(description: str) -> WrapValidator:
    """Replace a union's errors, one for each alternative, by a single sentence."""

    def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise PydanticCustomError("expecting", "must be {what}", {"what": description}) from None

    return WrapValidator(validate)


def has_field(value: Any, name: str) -> bool:
    """Discriminators see a dict when validating and a model when serialising."""
    return name in value if isinstance(value, dict) else hasattr(value, name)


Retention = Annotated[
    Annotated[float, Field(ge=1, le=36_500 * DAY)] | Literal["forever"],
    expecting('a number of seconds, from 1 to a hundred years, or "forever"'),
]


def chosen_by(field: str, choices: Sequence[str], default: str | None = None) -> Discriminator:
    """Picks the member of a union that is tagged <choice>."""

    def tag(value: Any) -> str:
        return f"<{value.get(field, default) if isinstance(value, dict) else getattr(value, field, None)}>"

    message = "must be one of " + ", ".join(f'"{choice}"' for choice in choices)
    return Discriminator(
        tag, custom_error_type="choice", custom_error_message=message, custom_error_context={"field": field}
    )


Seed = Annotated[int, Field(ge=0, lt=SEEDS)]
