"""Each launch attribute's values: on a launch, a stream and a kernel node, and through capture."""

from sweep.areas._execution import (
    DRIVER,
    INT,
    UINT,
    UNTIMED,
    UNTOUCHED,
    arguments,
    asked,
    attribute_value,
    configuration,
    event,
    float_bits,
    halves,
    in_both,
    kernel,
    launch,
    launch_configured,
    report,
    seen_in,
    stream,
)
from sweep.areas._graphs import added, buffer, captured, graph, kernel_node, nodes_of, run_once, shape_of
from sweep.calling import must
from sweep.cases import around

WINDOW, EVENTS, UPDATABLE = 1, (7, 12), 13
NUMBERS = around(range(17))
ONE_FIELD = {
    "cooperative": (2, [0, 1, 2]),
    "sync_policy": (3, [0, 1, 2, 3, 4, 5, -1]),
    "cluster_policy": (5, [0, 1, 2, 3, -1]),
    "serialization": (6, [0, 1, 2]),
    "priority": (8, [0, -1, -5, -6, 1]),
    "domain": (10, [0, 1, 2, -1]),
    "updatable": (UPDATABLE, [0]),
    "carveout": (14, [0, 50, 100, 101, -1, -2]),
    "nvlink": (16, [0, 1, 2]),
    "ignore": (0, [9]),
    "15": (15, [0, 1]),
    "17": (17, [0]),
    "-1": (-1, [0]),
}
SIDES = [(2, 1, 1), (0, 0, 0), (1, 1, 1), (3, 1, 1), (2, 0, 0), (4, 1, 1), (16, 1, 1)]
WINDOWS = {
    "ordinary": (128, 0.5, 2, 1),
    "empty": (0, 0, 0, 0),
    "empty_and_bad": (0, 7, 9, 9),
    "huge": (1 << 40, 0.5, 2, 1),
    "ratio_2": (128, 2, 2, 1),
    "ratio_negative": (128, -1, 2, 1),
    "ratio_nan": (128, float("nan"), 2, 1),
    "hit_3": (128, 0.5, 3, 1),
    "miss_2": (128, 0.5, 2, 2),
}


def _window(size, ratio, hit, miss):
    return WINDOW, (*halves(buffer().address), *halves(size), float_bits(ratio), hit, miss)


def _fixed(number, *fields):
    return lambda: (number, fields)


SETTINGS = {
    **{f"{name}:{each}": _fixed(number, each) for name, (number, values) in ONE_FIELD.items() for each in values},
    **{f"cluster:{x}x{y}x{z}": _fixed(4, x, y, z) for x, y, z in SIDES},
    **{f"preferred:{x}x{y}x{z}": _fixed(11, x, y, z) for x, y, z in SIDES[:5]},
    **{f"domains:{a},{b}": _fixed(9, a | b << 8) for a, b in [(0, 1), (0, 0), (3, 3), (4, 0), (0, 4)]},
    **{f"window:{name}": lambda fields=fields: _window(*fields) for name, fields in WINDOWS.items()},
    **{f"event_{number}": lambda number=number: (number, halves(event(UNTIMED))) for number in EVENTS},
}


def _read(call, holder, number):
    """The status and the value's bytes as far as they were written, without a window's address or padding."""
    value = attribute_value(*[UNTOUCHED] * 16)
    return call(holder, number, value), value.view(INT)[
        {WINDOW: [2, 3, 4, 5, 6], UPDATABLE: [0, 2, 3]}.get(number, slice(7))
    ]


def _launch(api, memory, attributes, queue=0):
    return launch_configured(api, kernel(api), arguments(memory), configuration(queue=queue, attributes=attributes))


@in_both(setting=SETTINGS)
def on_launch(api, setting):
    memory = report()
    return _launch(api, memory, [setting()]), seen_in(memory)


PAIRS = {
    "cluster_twice": [(4, (2, 1, 1)), (4, (4, 1, 1))],
    "cluster_undone": [(4, (2, 1, 1)), (4, (0, 0, 0))],
    "bad_then_good": [(14, (500,)), (14, (50,))],
    "cooperative_cluster": [(2, (1,)), (4, (2, 1, 1))],
    "cooperative_serialization": [(2, (1,)), (6, (1,))],
    **{f"cluster_preferring_{x}x{y}": [(4, (2, 1, 1)), (11, (x, y, 1))] for x in (1, 2, 3, 4, 8) for y in (1, 2)},
}


@in_both(attributes=PAIRS)
def together(api, attributes):
    memory = report()
    return _launch(api, memory, attributes), seen_in(memory)


@in_both(
    *("number event_flags", "number flags", "number at_start"),
    number=EVENTS,
    event_flags=[2, 0, 1, 3, 6, None],
    flags=[0, 1, 2],
    at_start=[0, 1, 2],
)
def with_event(api, number, event_flags, flags, at_start):
    memory, fired = report(), 0 if event_flags is None else event(event_flags)
    status = _launch(api, memory, [(number, (*halves(fired), flags, at_start))], stream())
    return status, seen_in(memory)[0], fired and api.EventQuery(fired)


@in_both(setting=SETTINGS)
def on_stream(api, setting):
    queue, copy, (number, fields) = stream(), stream(), setting()
    status = api.StreamSetAttribute(queue, number, attribute_value(*fields))
    must(api.StreamCopyAttributes(copy, queue))
    read = [_read(api.StreamGetAttribute, each, number) for each in (queue, copy)]
    return status, read, asked(api.StreamGetPriority, queue, INT)


@in_both(number=NUMBERS, queue={"own": None, "null": 0, "per_thread": 2})
def of_new_stream(api, number, queue):
    return _read(api.StreamGetAttribute, stream() if queue is None else queue, number)


@in_both(setting=SETTINGS)
def on_node(api, setting):
    owner, memory, (number, fields) = graph(), report(), setting()
    node, copy = added(api, owner, kernel_node(api, memory)), added(api, graph(), kernel_node(api))
    status = api.GraphKernelNodeSetAttribute(node, number, attribute_value(*fields))
    value = _read(api.GraphKernelNodeGetAttribute, node, number) if number not in EVENTS else None
    return status, value, run_once(api, owner), seen_in(memory), api.GraphKernelNodeCopyAttributes(copy, node)


@in_both(setting={name: SETTINGS[name] for name in ("priority:-1", "cooperative:1", "cluster:2x1x1", "carveout:50")})
def copied_between_nodes(api, setting):
    owner, (number, fields) = graph(), setting()
    first, second = (added(api, owner, kernel_node(api)) for _ in range(2))
    must(api.GraphKernelNodeSetAttribute(second, number, attribute_value(*fields)))
    status = api.GraphKernelNodeCopyAttributes(first, second)
    return status, [_read(api.GraphKernelNodeGetAttribute, node, number) for node in (first, second)]


@in_both(number=NUMBERS)
def of_new_node(api, number):
    return _read(api.GraphKernelNodeGetAttribute, added(api, graph(), kernel_node(api)), number)


@in_both(kind=["explicit_of_2", "cluster_of_2", "block_size", "block_size_2x2"])
def cluster_of_node(api, kind):
    node = added(api, graph(), kernel_node(api, kind=kind, block=(32, 2, 1)))
    fields = attribute_value()
    must(DRIVER.GraphKernelNodeGetParams(node, fields.base))
    return _read(api.GraphKernelNodeGetAttribute, node, 4), fields.view(UINT)[2:8]


@in_both(setting=SETTINGS)
def through_capture(api, setting):
    """Between two plain launches."""
    queue, memory, (number, fields) = stream(), report(), setting()
    kernel(api)
    launches = ([], [(number, fields)], [])
    statuses, status, owner = captured(api, queue, lambda: [_launch(api, memory, each, queue) for each in launches])
    if status or any(statuses):
        return statuses, status
    value = _read(api.GraphKernelNodeGetAttribute, nodes_of(api, owner)[1], number) if number not in EVENTS else None
    return shape_of(api, owner), value, run_once(api, owner), seen_in(memory)[0]


@in_both(
    setting={
        name: SETTINGS[name] for name in ("priority:-1", "domain:1", "domains:3,3", "window:ordinary", "sync_policy:2")
    }
)
def from_stream_through_capture(api, setting):
    queue, given, function, (number, fields) = stream(), arguments(report()), kernel(api), setting()
    must(api.StreamSetAttribute(queue, number, attribute_value(*fields)))
    _, _, owner = captured(api, queue, lambda: launch(api, function, given, queue=queue))
    return _read(api.GraphKernelNodeGetAttribute, nodes_of(api, owner)[0], number)


@in_both("number at_start waiter", number=EVENTS, at_start=[0, 1], waiter=["kernel", "fill"])
def event_through_capture(api, number, at_start, waiter):
    first, second, fired, joined, memory = stream(), stream(), event(UNTIMED), event(), report()
    kernel(api)

    def body():
        return [
            _launch(api, memory, [(number, (*halves(fired), 0, at_start))], first),
            api.StreamWaitEvent(second, fired, 0),
            _launch(api, memory, [], second) if waiter == "kernel" else api.MemsetAsync(memory, 0, 4, second),
            api.EventRecord(joined, second),
            api.StreamWaitEvent(first, joined, 0),
        ]

    statuses, status, owner = captured(api, first, body)
    return statuses, status or shape_of(api, owner)


@in_both(before=["nothing", "fill", "kernel", "two_kernels", "kernel_and_fill"])
def serialization_through_capture(api, before):
    first, second, forked, memory, other = stream(), stream(), event(), report(), buffer()
    kernel(api)

    def body():
        must(api.EventRecord(forked, first) or api.StreamWaitEvent(second, forked, 0))
        must("kernel" in before and _launch(api, memory, [], first))
        must("fill" in before and api.MemsetAsync(other, 0, 4, second))
        must("two" in before and _launch(api, memory, [], second))
        must(api.EventRecord(forked, second) or api.StreamWaitEvent(first, forked, 0))
        return _launch(api, memory, [(6, (1,))], first)

    launched, status, owner = captured(api, first, body)
    return launched, status or shape_of(api, owner)


@in_both(capturing=[False, True])
def updatable_from_the_device(api, capturing):
    queue, memory = stream(), report()
    kernel(api)
    if capturing:
        return captured(api, queue, lambda: _launch(api, memory, [(UPDATABLE, (1,))], queue))[:2]
    return _launch(api, memory, [(UPDATABLE, (1,))], queue)


@in_both(number=EVENTS)
def external_event_through_capture(api, number):
    queue, fired, memory = stream(), event(UNTIMED), report()
    kernel(api)
    launched, status, owner = captured(api, queue, lambda: _launch(api, memory, [(number, (*halves(fired), 1))], queue))
    return launched, status or shape_of(api, owner)
