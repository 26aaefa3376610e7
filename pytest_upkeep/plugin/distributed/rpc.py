"""Remote procedure calls from an xdist worker to the controller, over an execnet channel."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast, get_type_hints

import msgspec

from ...airlock.budget.limiter import CallUsage
from ...airlock.call_service import ModelCallService
from ...airlock.client import CallCancelledError
from ...errors import UpkeepError
from ...host.crashes import report_crash
from ..review_recorder import ReviewRecorder


def start_rpc_server(channel: Any, recorder: ReviewRecorder, call_service: ModelCallService) -> None:
    """Serve one worker's calls on a background thread, until `channel` closes."""
    threading.Thread(target=_serve_requests, args=(channel, recorder, call_service), daemon=True).start()


def _serve_requests(channel: Any, recorder: ReviewRecorder, call_service: ModelCallService) -> None:
    services = {ReviewRecorder.__name__: recorder, ModelCallService.__name__: call_service}
    held_slots: Counter[str] = Counter()  # by account; released here if the worker dies
    try:
        for service_name, method_name, encoded_args in channel:
            method = getattr(services[service_name], method_name)
            args = _decode_arguments(method, encoded_args)
            result, error_message = _call_method(method, args)
            if method == call_service.acquire_slot and not result and not error_message:
                held_slots[args[0]] += 1
            elif method == call_service.record_usage:
                held_slots[args[0]] -= 1
            channel.send((msgspec.json.encode(result), error_message))
    except OSError, EOFError:
        pass  # the worker died, which the scheduler reports
    finally:
        for account in held_slots.elements():
            call_service.record_usage(account, CallUsage())
        with suppress(OSError):  # the worker is already gone
            channel.close()


def _decode_arguments(method: Callable[..., Any], encoded_args: list[bytes]) -> list[Any]:
    parameter_types = [hint for name, hint in get_type_hints(method).items() if name != "return"]
    return [msgspec.json.decode(data, type=hint) for data, hint in zip(encoded_args, parameter_types, strict=True)]


def _call_method(method: Callable[..., Any], args: list[Any]) -> tuple[Any, str]:
    """Return the result of the call and an error message, one of which is empty."""
    try:
        return method(*args), ""
    except (UpkeepError, OSError) as error:
        return None, str(error)
    except Exception as error:
        return None, report_crash(error)


class _RpcProxy:
    def __init__(self, channel: Any, service_type: type) -> None:
        self._channel = channel
        self._service_type = service_type

    def __getattr__(self, method_name: str) -> Callable[..., Any]:
        return_type = get_type_hints(getattr(self._service_type, method_name))["return"]

        def call_remote_method(*args: object) -> Any:
            encoded_args = [msgspec.json.encode(arg) for arg in args]
            try:
                self._channel.send((self._service_type.__name__, method_name, encoded_args))
                result, error_message = self._channel.receive()
            except OSError, EOFError:
                raise CallCancelledError("The controller is gone.") from None
            if error_message:
                raise UpkeepError(error_message)
            return msgspec.json.decode(result, type=return_type)

        return call_remote_method


def create_proxy[T](channel: Any, service_type: type[T]) -> T:
    """Return an object whose methods run on the controller's instance of `service_type`."""
    return cast(T, _RpcProxy(channel, service_type))
