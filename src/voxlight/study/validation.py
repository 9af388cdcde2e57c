"""Checking a study's options with pydantic, against models that are made from the Python API's own signatures."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

import voxlight as vx
from voxlight.data.errors import InputError, unknown
from voxlight.study import expressions
from voxlight.study.catalogue import OBJECT_OPTIONS
from voxlight.study.file import Step, Study, as_reference, refuse

NONE = "none"
_FORWARDS = {"load_bids": ("bold",), "retinotopy": ("bold", "events", "samples")}
"""Calls that pass other options to load_series, and which of its options they give it themselves."""
_GIVEN = {"workers": "--workers or --scheduler", "subject": "subjects at the top of the file"}
_PLAIN = (bool, int, float, str, NoneType)


def function_of(call: str) -> Callable[..., Any]:
    """Find a call of the catalogue in the API."""
    return attrgetter(call)(vx)


@cache
def parameters_of(call: str) -> dict[str, inspect.Parameter]:
    """List a call's parameters, with those that it passes on."""
    own = inspect.signature(function_of(call)).parameters
    passed = (
        {name: each for name, each in parameters_of("load_series").items() if name not in _FORWARDS[call]}
        if call in _FORWARDS
        else {}
    )
    return {name: each for name, each in own.items() if each.kind != each.VAR_KEYWORD} | passed


def validate(study: Study) -> None:
    """Refuse every unknown, missing or mistyped option at once."""
    refuse([fault for step in study.steps.values() if step.call for fault in _faults(step)], study.path)


def checked_options(step: Step) -> dict[str, Any]:
    """Give a step's options as its call takes them, but for references and files."""
    assert step.call is not None
    parameters, options = parameters_of(step.call), dict(step.options)
    for name, value in step.options.items():
        if value == NONE and name in parameters and _means_none(parameters[name].annotation):
            options[name] = None
        elif name in OBJECT_OPTIONS and isinstance(value, str):
            kinds = expressions.SCHEMES if name == "folds" else expressions.MODELS_AND_WRAPPERS
            options[name] = expressions.build(value, f"{name} in {step.place}", kinds)
    return options


def _faults(step: Step) -> list[InputError]:
    assert step.call is not None
    model = _model(step.call, step.of is not None)
    try:
        options = {
            name: tuple(value) if _wants_tuple(model, name, value) else value
            for name, value in checked_options(step).items()
        }
        model.model_validate(options, strict=True)
    except InputError as fault:
        return [fault if step.place in str(fault) else InputError(f"{step.place}: {fault}")]
    except ValidationError as error:
        first = {str(each["loc"][0]): each for each in reversed(error.errors())}
        return [
            _explain(step, name, each, list(model.model_fields))
            for name, each in reversed(first.items())
            if not _refers(step, name, each)
        ]
    return []


def _refers(step: Step, name: str, error: Any) -> bool:
    value = step.options.get(name)
    return error["type"] != "extra_forbidden" and isinstance(value, str) and as_reference(value) is not None


def _explain(step: Step, name: str, error: Any, known: list[str]) -> InputError:
    if error["type"] == "extra_forbidden":
        if name in _GIVEN:
            return InputError(f"{name} in {step.place} is not set there. Use {_GIVEN[name]}.")
        return unknown("option", name, [*known, *["of"] * (step.of is not None)], step.place)
    if name not in step.options:
        return InputError(f"{step.place} lacks {name}, which {step.call} needs. Add it.")
    return InputError(f"{name} in {step.place} is {step.options[name]!r}. {error['msg'].replace('Input', 'It')}.")


@cache
def _model(call: str, has_of: bool) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (each.annotation if _is_plain(each.annotation) else Any, ... if each.default is each.empty else None)
        for name, each in list(parameters_of(call).items())[has_of:]
        if name not in _GIVEN
    }
    return create_model(call, __config__=ConfigDict(extra="forbid", protected_namespaces=()), **fields)


def _is_plain(kind: Any) -> bool:
    """Tell whether TOML can spell every value of a type. The calls check the others themselves."""
    if get_origin(kind) in (Union, UnionType, tuple, Sequence):
        return all(map(_is_plain, get_args(kind)))
    return kind in _PLAIN or get_origin(kind) is Literal


def _choices(kind: Any) -> list[Any]:
    is_choice = get_origin(kind) in (Union, UnionType, Literal)
    return [each for part in get_args(kind) for each in _choices(part)] if is_choice else [kind]


def _means_none(kind: Any) -> bool:
    """TOML has no None, so the word stands for it, where the option takes None and has no such word of its own."""
    choices = _choices(kind)
    return (
        (None in choices or NoneType in choices)
        and NONE not in choices
        and (str not in choices or Sequence[str] in choices)
    )


def _wants_tuple(model: type[BaseModel], name: str, value: Any) -> bool:
    field = model.model_fields.get(name)
    return (
        isinstance(value, list)
        and field is not None
        and any(get_origin(each) is tuple for each in _choices(field.annotation))
    )
