"""Computing a study's steps, each at most once for a subject."""

from collections.abc import Callable
from typing import Any

import voxlight as vx
from voxlight.data.errors import InputError, unknown
from voxlight.study.catalogue import ESTIMATE, QUALITY
from voxlight.study.file import GROUP, Step
from voxlight.study.inputs import resolve
from voxlight.study.ledger import Job, Ledger
from voxlight.study.validation import checked_options, function_of, parameters_of


class Evaluator:
    """Gives the value of any job. It keeps the unsaved values of one subject at a time, so memory stays bounded.

    ``stored`` gives the result of a saved step that another refers to.
    """

    def __init__(self, ledger: Ledger, workers: Any, stored: Callable[[Job], Any]) -> None:
        self._ledger, self._workers, self._stored = ledger, workers, stored
        self._values: dict[Job, Any] = {}
        self._subject: str | None = None

    def value(self, job: Job) -> Any:
        """Give a job's value. One that failed raises its fault again."""
        if self._ledger.step(job).is_saved:
            return self._stored(job)
        self._turn_to(job.subject)
        if job not in self._values:
            try:
                self._values[job] = self.compute(job, self._workers)
            except InputError as fault:
                self._values[job] = InputError(str(fault))  # without the frames, which hold the data
        if isinstance(self._values[job], InputError):
            raise InputError(str(self._values[job]))
        return self._values[job]

    def compute(self, job: Job, workers: Any) -> Any:
        """Make a job's call."""
        self._turn_to(job.subject)
        step = self._ledger.step(job)
        first, options = self.arguments(job)
        if step.call is None:
            return first[0].estimate() if job.name == ESTIMATE and isinstance(first[0], vx.Series) else first[0]
        owner, is_method = step.call.partition(".")[0], next(iter(parameters_of(step.call))) == "self"
        if is_method and not isinstance(first[0], getattr(vx, owner)):
            raise InputError(
                f"{step.place} calls {step.call}, but {step.of} is a {type(first[0]).__name__}. Remove the table, or "
                "give it another call or of."
            )
        return function_of(step.call)(
            *first, **options | ({"workers": workers} if "workers" in parameters_of(step.call) else {})
        )

    def arguments(self, job: Job) -> tuple[list[Any], dict[str, Any]]:
        """Give the value that a job is applied to, if any, and its options."""
        step = self._ledger.step(job)
        given = (checked_options(step) if step.call else {}) | ({} if step.of is None else {"of": step.of})
        options = resolve(
            self._ledger.study, step, given, job.subject, lambda *reference: self._look_up(job, *reference)
        )
        return [options.pop("of")] if "of" in options else [], options

    def _look_up(self, user: Job, name: str, item: str | None) -> Any:
        step = self._ledger.step(user)
        if step.call == QUALITY and name == ESTIMATE and not is_used(self._ledger, ESTIMATE):
            return None
        values = {job.subject: _pick(self.value(job), item, step) for job in self._ledger.jobs(name, user)}
        return values if user.subject is None and not name.startswith(GROUP) else next(iter(values.values()))

    def _turn_to(self, subject: str | None) -> None:
        if subject is not None and subject != self._subject:
            self._subject, self._values = subject, {}


def is_used(ledger: Ledger, name: str) -> bool:
    """Tell whether a step is written in the file, or is needed by more than the quality check."""
    steps = ledger.study.steps
    return steps[name].call is not None or any(name in step.needs for step in steps.values() if step.call != QUALITY)


def _pick(value: Any, item: str | None, user: Step) -> Any:
    if item is None:
        return value
    if isinstance(value, dict) and item not in value:
        raise unknown("item", item, value, f"the step that {user.place} refers to")
    if not hasattr(value, "__getitem__"):
        raise InputError(f"{user.place} asks for {item!r} of a {type(value).__name__}, which has no items. Remove it.")
    return value[item]
