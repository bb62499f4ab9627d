"""From arguments to the fields of a request. Checking them is left to the service."""

import json
from argparse import Namespace
from typing import Any

Fields = dict[str, Any]


def _put(fields: Fields, name: str, value: Any) -> None:
    *outer, last = name.split(".")
    for step in outer:
        if not isinstance(fields := fields.setdefault(step, {}), dict):
            raise ValueError(f"cannot set {name}: {step} already has a value that is not an object")
    fields[last] = value


def _given(arguments: Namespace, *names: str) -> Fields:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _with_set(fields: Fields, arguments: Namespace) -> Fields:
    for name, value in arguments.set:
        _put(fields, name, value)
    return fields


def _models(arguments: Namespace) -> dict[str, Fields]:
    """Each is named by its kind and options."""
    models: dict[str, Fields] = {}
    for place, kind in enumerate(arguments.model):
        model, words = {"kind": kind}, [kind]
        for _, name, value in (option for option in arguments.option if option[0] == place):
            words.append(f"{name}={value if isinstance(value, str) else json.dumps(value)}")
            _put(model, name, value)
        if models.setdefault(" ".join(words), model) is not model:
            raise ValueError(f"the model {' '.join(words)} is given twice; follow one with -o NAME=VALUE")
    return models


def fit_request(arguments: Namespace) -> Fields:
    roles = ("response", "predictors", "exclude", "categorical", "weights", "group")
    fields = {"data": arguments.file, "read": dict(arguments.read)} | _given(arguments, *roles, "missing", "seed")
    if arguments.where:
        fields["where"] = dict(arguments.where)
    if arguments.holdout:
        fields["holdout"] = dict(zip(["column", "training"], arguments.holdout, strict=True))
    if len(models := _models(arguments)) > 1:
        if arguments.repetitions or arguments.predict:
            raise ValueError("several models are compared; for --repetitions or --predict, choose one")
        fields |= {"task": "compare", "models": models}
    else:
        fields["model"] = next(iter(models.values()))
    if arguments.folds is not None:
        _put(fields.get("model", fields), "cv.folds", arguments.folds)
    if arguments.repetitions:
        fields |= {
            "task": "monte_carlo",
            "repetitions": arguments.repetitions,
            "vary": {"by": arguments.vary or "seed"},
        }
    if arguments.predict:
        table = {"data": arguments.predict, "read": dict(arguments.predict_read)}
        fields["predict"] = table | _given(arguments, "interval", "level")
    return _with_set(fields, arguments)


def prediction_request(arguments: Namespace) -> Fields:
    return _with_set({"read": dict(arguments.read)} | _given(arguments, "interval", "level"), arguments)
