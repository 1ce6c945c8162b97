"""Follows the program's calls and their work, for as long as it wants records or callbacks."""

from __future__ import annotations

import itertools
import threading
import time
from collections import deque
from ctypes import Structure
from typing import NamedTuple

from vgpu.api.cuda.graphs.handles import executables, node_handle
from vgpu.api.cupti.abi import Activity, CallRecord, Domain, ExternalRecord, OverheadRecord
from vgpu.api.cupti.buffers import Buffers
from vgpu.api.cupti.library import cupti
from vgpu.api.cupti.numbering import call_id, id_of_handle
from vgpu.api.cupti.records import record_of, record_of_wait
from vgpu.api.cupti.resources import Resources
from vgpu.api.cupti.subscriber import Callback, Subscriber
from vgpu.device.context import whole_context
from vgpu.device.host import ApiCall, Trait
from vgpu.device.observer import Observer
from vgpu.device.work.operators import Operator
from vgpu.device.work.streams import Stream, StreamContext, Work
from vgpu.server.state import PerProgram, PerThread
from vgpu.server.thread import Thread

CALL_KINDS = {Domain.DRIVER_API: Activity.DRIVER, Domain.RUNTIME_API: Activity.RUNTIME}
_BUFFER_REQUEST, _OF_THREAD = 7 << 16, 2

external_ids: PerThread[dict[int, list[int]]] = PerThread(dict)  # a stack for each kind
_thread_ids: PerThread[dict[str, int]] = PerThread(dict)  # by the C function that gives it


class _Origin(NamedTuple):
    """The call that submitted some work, with what was wanted then."""

    correlation: int
    kinds: frozenset[Activity]
    asynchronous: bool
    graph: int = 0
    node: int = 0


class _Call:
    def __init__(self, thread: Thread, call: ApiCall, correlation: int, kinds: frozenset[Activity]) -> None:
        self.thread, self.id, self.has_work = thread, call_id(thread.binding), False
        self.origin = _Origin(correlation, kinds, Trait.ASYNCHRONOUS in thread.binding.traits)
        self.nodes: dict[Work, int] = {}
        self.callback: tuple[Callback, Subscriber] | None = None
        self.start = 0
        launched = Trait.GRAPH_LAUNCH in thread.binding.traits and call.arguments[0]
        if isinstance(launched, int) and (executable := executables.of(thread).get(launched)):
            self.origin = self.origin._replace(asynchronous=True, graph=id_of_handle(launched))
            self.nodes = {work: id_of_handle(node_handle(thread, node)) for node, work in executable.work_by_node()}


class _InProgress(threading.local):
    """Both nest: a callback may make calls, and a kernel or a graph's node may contain work."""

    def __init__(self) -> None:
        self.calls: list[_Call | None] = []
        self.work: list[tuple[Work, _Origin | None, int]] = []  # each with its start


class Tracer(Observer):
    def __init__(self) -> None:
        self.kinds: frozenset[Activity] = frozenset()
        self.left_out: set[tuple[Domain, int]] = set()  # calls that get no record
        self.times_events = False
        self.thread_id_function = "pthread_self"
        self.subscriber: Subscriber | None = None
        self.resources: Resources | None = None  # while the subscriber follows them
        self.buffers = Buffers()
        self._correlations, self._grids = itertools.count(1), itertools.count(1)
        self._queued: dict[tuple[Stream, Work], deque[_Origin]] = {}
        self._running = 0
        self._in_progress = _InProgress()
        self._attached = False
        self._lock = threading.Lock()

    def attach_if_needed(self, thread: Thread) -> None:
        """Call after any change to what is wanted. While it is not attached, it costs the program nothing."""
        self._session, subscriber = thread.session, self.subscriber
        if subscriber and any(domain is Domain.RESOURCE for domain, _ in subscriber.enabled):
            self.resources = self.resources or Resources(thread, subscriber)
        else:
            self.resources = None
        with self._lock:
            needed = bool(self.kinds or self._queued or self._running or (subscriber and subscriber.enabled))
            if needed != self._attached:
                (thread.session.own_tools.add if needed else thread.session.own_tools.remove)(self, self)
                thread.client.revoke_permits()
                self._attached = needed

    # Calls

    def entered(self, call: ApiCall) -> None:
        thread, calls = self._session.client.serving.thread, self._in_progress.calls
        if thread.binding.entry.library is cupti:
            return calls.append(None)
        seen = _Call(thread, call, next(self._correlations), self.kinds)
        in_callback, subscriber = any(calls), self.subscriber
        calls.append(seen)
        if seen.id and subscriber and seen.id[:2] in subscriber.enabled and not in_callback:
            seen.callback = Callback(thread, seen.id, call.arguments, seen.origin.correlation), subscriber
            seen.callback[0].enter(subscriber)
        if resources := self.resources:
            resources.before_call(thread, call.arguments)
        seen.start = time.monotonic_ns()

    def left(self, call: ApiCall, result: int, reason: str) -> None:
        if seen := self._in_progress.calls[-1]:
            if self._record_call(seen, call, result) or seen.has_work:
                self._record_external_ids(seen)
                self._keep_up(seen)
            if resources := self.resources:
                resources.after_call(seen.thread)
            if seen.callback:
                seen.callback[0].leave(seen.callback[1], result)
        self._in_progress.calls.pop()

    def _record_call(self, seen: _Call, call: ApiCall, result: int) -> bool:
        """Says whether it made any record."""
        records: list[Structure | None] = []
        kinds, thread, end = seen.origin.kinds, seen.thread, time.monotonic_ns()
        if seen.id and CALL_KINDS[seen.id.domain] in kinds and seen.id[:2] not in self.left_out:
            ids = {"processId": thread.client.pid, "threadId": self._thread_id(thread)}
            records.append(CallRecord(CALL_KINDS[seen.id.domain], seen.id.number, returnValue=result, **ids))
        if Activity.SYNCHRONIZATION in kinds and not result:
            records.append(record_of_wait(thread, call.arguments))
        for record in filter(None, records):
            record.start, record.end, record.correlationId = seen.start, end, seen.origin.correlation
            self.buffers.add(record)
        return any(records)

    def _record_external_ids(self, seen: _Call) -> None:
        kind = Activity.EXTERNAL_CORRELATION
        for external_kind, stack in external_ids.of(seen.thread).items() if kind in seen.origin.kinds else ():
            if stack:
                self.buffers.add(ExternalRecord(kind, external_kind, stack[-1], seen.origin.correlation))

    def _keep_up(self, seen: _Call) -> None:
        thread, start = seen.thread, time.monotonic_ns()
        if self.buffers.keep_up(thread) and Activity.OVERHEAD in self.kinds:
            who, end = (thread.client.pid, self._thread_id(thread)), time.monotonic_ns()
            self.buffers.add(
                OverheadRecord(Activity.OVERHEAD, _BUFFER_REQUEST, _OF_THREAD, who, start, end, seen.origin.correlation)
            )

    def _thread_id(self, thread: Thread) -> int:
        known, function = _thread_ids.of(thread), self.thread_id_function
        if function not in known:
            known[function] = thread.client.call(function)
        return known[function]

    def context_ending(self, context: StreamContext) -> None:
        calls, resources = self._in_progress.calls, self.resources
        if resources and calls and calls[-1]:
            resources.context_ending(calls[-1].thread, whole_context(context))

    # Work

    def submitted(self, stream: Stream, work: Work) -> None:
        calls = self._in_progress.calls
        if calls and (seen := calls[-1]) and seen.origin.kinds:
            seen.has_work = True
            with self._lock:
                origin = seen.origin._replace(node=seen.nodes.get(work, 0))
                self._queued.setdefault((stream, work), deque()).append(origin)

    def started(self, stream: Stream, work: Work) -> None:
        enclosing = self._in_progress.work
        origin = enclosing[-1][1] if enclosing else None
        with self._lock:
            self._running += 1
            if origins := self._queued.get((stream, work)):
                origin = origins.popleft()
                if not origins:
                    del self._queued[stream, work]
        enclosing.append((work, origin, time.monotonic_ns()))

    def finished(self, stream: Stream, work: Work) -> None:
        end, enclosing = time.monotonic_ns(), self._in_progress.work
        if not enclosing or enclosing[-1][0] is not work:  # it started before this was attached
            return
        _, origin, start = enclosing.pop()
        if origin and (record := record_of(work, stream, origin.kinds, origin.asynchronous)):
            self._record_work(record, work, origin, (isinstance(work, Operator) and work.began) or start, end)
        with self._lock:
            self._running -= 1

    def _record_work(self, record: Structure, work: Work, origin: _Origin, start: int, end: int) -> None:
        record.correlationId, name = origin.correlation, ""
        if record.kind == Activity.CUDA_EVENT:
            record.deviceTimestamp = end if self.times_events else 0
        else:
            record.start, record.end, record.graphId, record.graphNodeId = start, end, origin.graph, origin.node
        if record.kind in (Activity.KERNEL, Activity.CONCURRENT_KERNEL):
            record.completed, record.gridId, name = end, next(self._grids), work.kernel_symbol or work.site.call
        self.buffers.add(record, name)


tracers: PerProgram[Tracer] = PerProgram(Tracer)
