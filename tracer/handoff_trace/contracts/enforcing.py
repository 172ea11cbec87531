"""Holding a step, or one handoff, to a contract."""

import functools
import inspect
import sys
from collections.abc import Callable, Coroutine
from typing import Any, Generic, ParamSpec, TypeVar, overload

from handoff_trace.contracts.contract import Checked, Contract, ContractViolation, in_words
from handoff_trace.errors import InputError
from handoff_trace.spans.contract import Result

P = ParamSpec("P")
T = TypeVar("T")


def enforce(
    value: object,
    contract: Contract[T],
    *,
    producer: str | None = None,
    consumer: str | None = None,
    key: str | None = None,
    strict: bool = True,
) -> T:
    """Check a value as it is handed over, and return it parsed.

    A violation raises `ContractViolation`. With `strict=False` the broken payload is returned and the trace says so.
    """
    from handoff_trace.contracts.recording import record_handoff

    checked = _required(contract).check(value)
    result = _result(checked, last=True, strict=strict)
    record_handoff(contract.name, checked, result, value, (producer, consumer, key), sys._getframe(1))
    if result == "refused":
        raise ContractViolation(contract.name, checked.problems, checked.value)
    parsed: T = checked.value
    return parsed


class produces(Generic[T]):
    """Mark a function as a step whose output must meet a contract: `@produces(contract, consumer="writer")`.

    After a violation the function is called again, `attempts` times in all, with the errors as its `feedback`
    argument and, if it has a `previous` argument, the rejected output. When no attempt is left it raises
    `ContractViolation`; with `strict=False` it returns the broken payload. The function's own errors are not retried.
    """

    def __init__(
        self,
        contract: Contract[T],
        *,
        name: str | None = None,
        consumer: str | None = None,
        attempts: int = 3,
        strict: bool = True,
    ) -> None:
        if type(attempts) is not int or attempts < 1:
            raise InputError(f"attempts should be a whole number of 1 or more, not {attempts!r}")
        self._contract, self._name, self._consumer = _required(contract), name, consumer
        self._attempts, self._strict = attempts, strict

    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, object]]) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __call__(self, function: Callable[P, object]) -> Callable[P, T]: ...
    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        name = self._name or getattr(function, "__name__", type(function).__name__)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InputError(f"{name} is a generator, and a contract needs the whole output: return it instead")
        signature = inspect.signature(function)
        if self._attempts > 1 and "feedback" not in signature.parameters:
            raise InputError(f'{name} could not be told what was wrong: add `feedback: str = ""`, or set attempts=1')

        def plain(*args: Any, **kwargs: Any) -> Any:
            call = _Attempts(self, name, signature, args, kwargs)

            @functools.wraps(function)
            def attempt(*args: Any, **kwargs: Any) -> Any:
                return call.judge(function(*args, **kwargs))

            while True:
                output = call.start(attempt)
                if call.settled():
                    return output

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            call = _Attempts(self, name, signature, args, kwargs)

            @functools.wraps(function)
            async def attempt(*args: Any, **kwargs: Any) -> Any:
                return call.judge(await function(*args, **kwargs))

            while True:
                output = await call.start(attempt)
                if call.settled():
                    return output

        return functools.wraps(function)(coroutine if inspect.iscoroutinefunction(function) else plain)


class _Attempts:
    """The attempts of one call."""

    def __init__(
        self,
        rule: produces[Any],
        name: str,
        signature: inspect.Signature,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self._rule, self._name = rule, name
        self._arguments = signature.bind(*args, **kwargs)
        self._number = 0
        self._checked, self._result = Checked(None), "met"

    def start(self, attempt: Callable[..., Any]) -> Any:
        from handoff_trace.record.steps import step

        self._number += 1
        # An experiment may skip the step, and then nothing is judged.
        self._result = "met"
        return step(self._name, attempt=self._number)(attempt)(*self._arguments.args, **self._arguments.kwargs)

    def judge(self, output: object) -> Any:
        from handoff_trace.contracts.recording import record_attempt

        rule = self._rule
        self._checked = checked = rule._contract.check(output)
        self._result = result = _result(checked, last=self._number == rule._attempts, strict=rule._strict)
        record_attempt(rule._contract.name, checked, result, rule._consumer)
        if result == "retried":
            given = self._arguments.arguments
            # The number keeps two retries from being one prompt, which at temperature 0 would get one reply.
            given["feedback"] = f"Attempt {self._number} was rejected: {in_words(checked.problems)}."
            if "previous" in self._arguments.signature.parameters:
                given["previous"] = output
        return checked.value

    def settled(self) -> bool:
        """Raised here, after the step has ended, so that its span keeps the refused output."""
        if self._result == "refused":
            raise ContractViolation(self._rule._contract.name, self._checked.problems, self._checked.value)
        return self._result != "retried"


def _result(checked: Checked, *, last: bool, strict: bool) -> Result:
    if not checked.problems:
        return "met"
    if not last:
        return "retried"
    return "refused" if strict else "passed"


def _required(contract: Contract[T]) -> Contract[T]:
    if not isinstance(contract, Contract):
        raise InputError(f"{contract!r} is not a contract: wrap it in ModelContract or SchemaContract")
    return contract
