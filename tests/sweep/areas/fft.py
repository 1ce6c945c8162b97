"""cuFFT."""

import numpy as np

from sweep.areas._outcomes import BFLOAT16, answers, integers, outcome, work
from sweep.calling import Device, Library, after_case, made, must, numbers, runtime
from sweep.cases import around, sweep
from sweep.results import near

fft = Library("libcufft.so.12")
TYPES = {
    "C2C": (0x29, "c8", "c8"),
    "R2C": (0x2A, "f4", "c8"),
    "C2R": (0x2C, "c8", "f4"),
    "Z2Z": (0x69, "c16", "c16"),
    "D2Z": (0x6A, "f8", "c16"),
    "Z2D": (0x6C, "c16", "f8"),
}
NUMBERS = [*(each[0] for each in TYPES.values()), 0, 0x2B, 9999]
C2C, FORWARD = 0x29, -1


def planned(name, *arguments):
    plan = np.zeros((), "i4")
    status = fft[f"cufft{name}"](plan, *arguments)
    if not status:
        after_case.callback(fft.cufftDestroy, int(plan))
    return status, int(plan)


def plan_of(name, *arguments):
    status, plan = planned(name, *arguments)
    must(status)
    return plan


def execute(kind, plan, source, target, direction=FORWARD):
    return fft[f"cufftExec{kind}"](plan, source, target, *[direction] * (kind[0] == kind[2]))


def spectrum(dtype, sizes, batch):
    """Only the transform of real numbers has a defined way back."""
    return np.fft.rfftn(numbers("f8", batch, *sizes), axes=range(1, len(sizes) + 1)).astype(dtype)


SIZES = {"x".join(map(str, each)): each for each in [(8,), (1,), (2,), (7,), (30,), (3, 4), (4, 1), (1, 5), (2, 3, 4)]}


@sweep("kind sizes in_place", kind=list(TYPES), sizes=SIZES, in_place=[False, True], direction=[-1, 1], batch=[2, 1])
def transform(kind, sizes, in_place, direction, batch):
    number, before, after = TYPES[kind]
    plan, rows = (
        plan_of("PlanMany", len(sizes), integers(*sizes), 0, 1, 0, 0, 1, 0, number, batch),
        (batch, *sizes[:-1]),
    )
    last, half = sizes[-1], sizes[-1] // 2 + 1
    lengths = [
        last if kind[0] == kind[2] else half if t[0] == "c" else 2 * half if in_place else last for t in (before, after)
    ]
    source = Device(spectrum(before, sizes, batch) if after[0] == "f" else numbers(before, *rows, lengths[0]))
    target = source if in_place else Device(np.zeros((*rows, lengths[1]), after))
    return execute(kind, plan, source, target, direction) or (0, target.get().view(after)[..., :last])


@sweep("kind sizes", kind=list(TYPES), sizes={name: SIZES[name] for name in ("8", "30", "3x4", "2x3x4")})
def input_survives(kind, sizes):
    number, before, after = TYPES[kind]
    values = np.resize(spectrum(before, sizes, 1) if after[0] == "f" else numbers(before, 64), 64)
    source, plan = Device(values), plan_of(f"Plan{len(sizes)}d", *sizes, number, *[1] * (len(sizes) == 1))
    return execute(kind, plan, source, Device(np.zeros(64, after))), bool((source.get() == values).all())


@sweep("kind size", kind=["C2R", "Z2D"], size=[16, 2, 7, 12])
def imaginary_ends(kind, size):
    number, before, after = TYPES[kind]
    target = Device(np.zeros(size, after))
    return outcome(execute(kind, plan_of("Plan1d", size, number, 1), Device(numbers(before, size)), target), target)


def through(call, arguments):
    """A status, by one of the four families of calls that take a transform."""
    size = np.zeros(4, "u8")
    if call.startswith("Plan"):
        return planned(call, *arguments)[0]
    return fft[f"cufft{call}"](*([] if call.startswith("Estimate") else [plan_of("Create")]), *arguments, size)


FAMILIES = ["Plan", "MakePlan", "GetSize", "Estimate"]


@sweep(
    "family rank size", "family rank number", "family batch",
    family=FAMILIES, rank=[1, 2, 3], size=[8, 1, 0, -1], number=NUMBERS, batch=[1, 3, 0, -1],
)  # fmt: skip
def simple_plan(family, rank, size, number, batch):
    return through(f"{family}{rank}d", (*[4] * (rank - 1), size, number, *[batch] * (rank == 1)))


LAYOUTS = {
    "packed": ((3, 4), 1, 12),
    "none": (None, 1, 12),
    "none, stride 0": (None, 0, 0),
    "wide": ((3, 6), 1, 20),
    "strided": ((3, 4), 2, 24),
    "interleaved": ((3, 4), 2, 1),
    "narrow": ((3, 2), 1, 12),
    "first 0": ((0, 4), 1, 12),
    "last 0": ((3, 0), 1, 12),
    "stride 0": ((3, 4), 0, 12),
    "stride -1": ((3, 4), -1, 12),
    "distance 0": ((3, 4), 1, 0),
    "distance -1": ((3, 4), 1, -1),
}


def sides(dtype, *layouts):
    return [each for sizes, *steps in layouts for each in (sizes and integers(*sizes, 1, 1, dtype=dtype), *steps)]


@sweep(
    "call rank", "call source", "call target", "call size", "call batch", "call number", "source batch", "target batch",
    call=["PlanMany", "MakePlanMany", "GetSizeMany", "EstimateMany", "MakePlanMany64", "GetSizeMany64"],
    rank=[2, 1, 3, 0, 4, -1], size=[3, 0, -1], source=LAYOUTS, target=LAYOUTS, batch=[2, 1, 0, -1], number=NUMBERS,
)  # fmt: skip
def many_plan(call, rank, size, source, target, batch, number):
    dtype = "i8" if call.endswith("64") else "i4"
    return through(call, (rank, integers(size, 4, 1, 1, dtype=dtype), *sides(dtype, source, target), number, batch))


READ = {name: LAYOUTS[name] for name in ("packed", "wide", "strided", "interleaved")}


@sweep("kind source", "kind target", "source target", kind=["C2C", "R2C", "Z2Z", "D2Z"], source=READ, target=READ)
def advanced_layout(kind, source, target):
    number, before, after = TYPES[kind]
    plan = plan_of("PlanMany", 2, integers(3, 4), *sides("i4", source, target), number, 2)
    output = Device(np.zeros(48, after))
    return outcome(execute(kind, plan, Device(numbers(before, 48)), output), output)


CUDA_TYPES = {"c8": 4, "f4": 0, "c16": 5, "f8": 1, "c4": 6, "f2": 2, "cbf": 15, "bf": 14, "i4": 10, "9999": 9999}
PARTS = {"c8": "f4", "c16": "f8", "c4": "f2", "cbf": BFLOAT16, "bf": BFLOAT16, "9999": "f4"}
TRIPLES = ["c8 c8 c8", "f4 c8 c8", "c8 f4 c8", "c16 c16 c16", "f8 c16 c16", "c16 f8 c16", "c4 c4 c4", "f2 c4 c4"]
TRIPLES += ["c4 f2 c4", "cbf cbf cbf", "bf cbf cbf", "cbf bf cbf", "f4 f4 f4", "f4 c8 f4", "c8 f4 f4", "c8 c8 c16"]
TRIPLES += ["c8 c16 c16", "c4 c4 c8", "c8 c8 f4", "i4 c8 c8", "9999 c8 c8", "c8 c8 9999"]


@sweep("types size", "types direction", types=TRIPLES, size=[8, 6], direction=[-1, 1])
def typed(types, size, direction):
    (before, after, inside), plan, room = types.split(), plan_of("Create"), np.zeros(4, "u8")
    layouts = 0, 1, 0, CUDA_TYPES[before], 0, 1, 0, CUDA_TYPES[after]
    arguments = 1, integers(size, dtype="i8"), *layouts, 1, room, CUDA_TYPES[inside]
    statuses = fft.cufftXtGetSizeMany(plan_of("Create"), *arguments), fft.cufftXtMakePlanMany(plan, *arguments)
    if statuses[1]:
        return statuses
    values = numbers(PARTS.get(before, before), 16)
    values[[1, size + 1]] = 0
    target = Device(np.zeros(16, PARTS.get(after, after)))
    status = fft.cufftXtExec(plan, Device(values), target, direction)
    rounding = {"f2": 2**-8, "bf": 2**-5}.get(before, {"c4": 2**-8, "cbf": 2**-5}.get(before))
    return *statuses, status, near(target.get().astype("f4"), rounding) if rounding else target.get()


@sweep("plan call", plan=list(TYPES), call=list(TYPES))
def other_kind_of_plan(plan, call):
    return execute(call, plan_of("Plan1d", 8, TYPES[plan][0], 1), Device(np.zeros(32)), Device(np.zeros(32)))


@sweep("call direction", call=["ExecC2C", "XtExec"], direction=around([-1, 0, 1]))
def direction_given(call, direction):
    data = Device(numbers("c8", 4))
    return outcome(fft[f"cufft{call}"](plan_of("Plan1d", 4, C2C, 1), data, data, direction), data)


@sweep("kind wrong", kind=list(TYPES), wrong=["null source", "null target", "odd real"])
def pointers(kind, wrong):
    number, before, after = TYPES[kind]
    source, target = Device(np.zeros(40)).address, Device(np.zeros(40)).address
    if wrong == "odd real":
        source, target = source + np.dtype(before).itemsize, target + np.dtype(after).itemsize
    source, target = source * (wrong != "null source"), target * (wrong != "null target")
    return execute(kind, plan_of("Plan1d", 8, number, 1), source, target)


ON_A_PLAN = {
    "Destroy": lambda: (),
    "GetSize": lambda: (np.zeros(4, "u8"),),
    "SetStream": lambda: (made(runtime.cudaStreamCreate),),
    "SetAutoAllocation": lambda: (0,),
    "SetWorkArea": lambda: (work(),),
    "MakePlan1d": lambda: (4, C2C, 1, np.zeros(4, "u8")),
    "GetSize1d": lambda: (4, C2C, 1, np.zeros(4, "u8")),
    "ExecC2C": lambda: (work(), work(), FORWARD),
}


@sweep("call state", call=list(ON_A_PLAN), state=["made", "created", "failed", "unknown"])
def plan_state(call, state):
    plan = np.full((), 54321, "i4")
    if state != "unknown":
        must(fft.cufftCreate(plan))
    if state in ("made", "failed"):
        fft.cufftMakePlan1d(int(plan), 8 * (state == "made"), C2C, 1, np.zeros(4, "u8"))
    return fft[f"cufft{call}"](int(plan), *ON_A_PLAN[call]())


@sweep("size area", size=[8, 1000, 4096, 100003, 1 << 18], area=[True, False])
def own_work_area(size, area):
    plan, room, data = plan_of("Create"), np.zeros(4, "u8"), Device(np.zeros(size, "c8"))
    must(fft.cufftSetAutoAllocation(plan, 0))
    must(fft.cufftMakePlan1d(plan, size, C2C, 1, room))
    return fft.cufftSetWorkArea(plan, work()) if area else 0, bool(room[0]), execute("C2C", plan, data, data)


@sweep(call=["MakePlan1d", "GetSize1d"])
def no_place_for_the_size(call):
    return fft[f"cufft{call}"](plan_of("Create"), 8, C2C, 1, None)


@sweep(which=[0, 3, -1])
def version(which):
    return answers(fft.cufftGetProperty, which, kinds="i4"), answers(fft.cufftGetVersion, kinds="i4")[1] // 1000
