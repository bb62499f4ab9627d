"""Methods made from the conversations in `calls` keep their help."""

from collections.abc import Callable
from functools import update_wrapper
from inspect import Parameter, Signature, signature
from typing import Any, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])


def documented_as(call: Callable[..., Any]) -> Callable[[Method], Method]:
    """Give a method the name, docstring and parameters of `call`, with `self` in place of any `job`."""

    def document(method: Method) -> Method:
        parameters = [parameter for name, parameter in signature(call).parameters.items() if name != "job"]
        update_wrapper(method, call, ("__name__", "__doc__"))
        vars(method)["__signature__"] = Signature([Parameter("self", Parameter.POSITIONAL_ONLY), *parameters])
        return method

    return document
