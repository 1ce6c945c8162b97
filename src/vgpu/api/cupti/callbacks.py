"""CUPTI's callback interface."""

from typing import Annotated

from vgpu.api.cupti.abi import Domain
from vgpu.api.cupti.library import Result, cupti
from vgpu.api.cupti.numbering import NAMES
from vgpu.api.cupti.resources import Change
from vgpu.api.cupti.subscriber import Subscriber
from vgpu.api.cupti.tracer import tracers
from vgpu.device.status import LibraryError, Status, require
from vgpu.errors import Unsupported
from vgpu.server.accepted import Choice, numbers
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, UInt, handle

_subscribers: Handles[Subscriber] = Handles("subscriber", Status.INVALID_VALUE)
SubscriberHandle = Annotated[Subscriber, handle(_subscribers.find)]
GivenDomain = Annotated[Domain, Choice("domain", numbers(Domain), {4: "SYNCHRONIZE", 5: "NVTX", 6: "STATE"})]
_OTHER_CHANGES = {
    5: "CU_INIT_FINISHED", 6: "MODULE_LOADED", 7: "MODULE_UNLOAD_STARTING", 8: "MODULE_PROFILED",
    12: "GRAPHNODE_CREATE_STARTING", 14: "GRAPHNODE_DESTROY_STARTING", 15: "GRAPHNODE_DEPENDENCY_CREATED",
    16: "GRAPHNODE_DEPENDENCY_DESTROY_STARTING", 17: "GRAPHEXEC_CREATE_STARTING", 21: "STREAM_ATTRIBUTE_CHANGED",
    22: "GRAPH_NODE_UPDATED", 23: "GRAPH_NODE_SET_PARAMS",
}  # fmt: skip
_CHANGE = Choice("callback", numbers(Change), _OTHER_CHANGES)


@cupti.entry
def cuptiSubscribe(thread: Thread, made: Out[Pointer], function: Pointer, user_data: Pointer) -> None:
    tracer = tracers.of(thread)
    if tracer.subscriber:
        raise LibraryError(Result.MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, "there is a subscriber already")
    tracer.subscriber = Subscriber(function, user_data)
    made.set(_subscribers.add(thread, tracer.subscriber))


@cupti.entry
def cuptiUnsubscribe(thread: Thread, subscriber: SubscriberHandle) -> None:
    """The handle stays, since a card lets the program do this twice."""
    tracer = tracers.of(thread)
    subscriber.enabled = set()
    if tracer.subscriber is subscriber:
        tracer.subscriber = None
    tracer.attach_if_needed(thread)


def _enable(thread: Thread, enable: int, subscriber: Subscriber, chosen: set[tuple[Domain, int]]) -> None:
    require(subscriber.function or not enable, "the subscriber has no function")
    subscriber.enabled = subscriber.enabled | chosen if enable else subscriber.enabled - chosen
    tracers.of(thread).attach_if_needed(thread)


@cupti.entry
def cuptiEnableCallback(
    thread: Thread, enable: UInt, subscriber: SubscriberHandle, domain: GivenDomain, number: UInt
) -> None:
    if domain is Domain.RESOURCE:
        _CHANGE(thread, number)
    else:
        require(number < len(NAMES[domain]), "there is no such call")
    _enable(thread, enable, subscriber, {(domain, number)})


@cupti.entry
def cuptiEnableDomain(thread: Thread, enable: UInt, subscriber: SubscriberHandle, domain: GivenDomain) -> None:
    if domain is Domain.RESOURCE and enable:
        raise Unsupported(f"of the domain RESOURCE, only these are supported: {', '.join(Change.__members__)}")
    chosen = Change if domain is Domain.RESOURCE else range(len(NAMES[domain]))
    _enable(thread, enable, subscriber, {(domain, number) for number in chosen})


@cupti.entry
def cuptiGetCallbackState(
    thread: Thread, enabled: Out[UInt], subscriber: SubscriberHandle, domain: GivenDomain, number: UInt
) -> None:
    enabled.set((domain, number) in subscriber.enabled)
