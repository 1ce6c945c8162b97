"""The verifier catches IR that breaks each of its rules."""

import re

import pytest
from support.pass_files import PASSES

from vgpu.compiler.pipeline import Compilation
from vgpu.compiler.tables import Tables
from vgpu.ir.linear import GOTO_IF, LABEL, SUSPEND, Instruction
from vgpu.ir.nodes import Block, Function, Loop, Node
from vgpu.ir.ops import ADD, MUL
from vgpu.ir.text_parser import parse_kernel
from vgpu.ir.verify import BrokenIr, verify_kernel, verify_routine

SOUND = """
kernel "k" warp_size=32

function "k"
entry:
  %n:i32 = parameter<0>
  %some:i1 = icmp<ult> [0, 1 .. 31]:i32, %n
  branch %some, before, done
before:
  %twice:i32 = add %n, %n
  jump loop
loop:
  %i:i32 = phi before: %twice, latch: %next
  %next:i32 = add %i, 1:i32
  %last:i1 = icmp<eq> %next, 100:i32
  branch %last, done, latch
latch:
  jump loop
done:
  %x:i32 = phi entry: 0:i32, loop: %next
  %y:i32 = call<"square"> %x
  store<Access(shared, 32)> 1:i1, 0:i32, %y
  exit

function "square" (%a:i32)
only:
  %b:i32 = mul %a, %a
  return %b
"""
ENTRY, BEFORE, LOOP, LATCH, DONE = range(5)
STORE = "store<Access(shared, 32)> 1:i1, 0:i32, %y"


def is_refused(message):
    return pytest.raises(BrokenIr, match=re.escape(message))


def test_sound_ir_passes():
    kernel = parse_kernel(SOUND)
    verify_kernel(kernel)
    assert [block.loop is not None for block in kernel.functions[0].blocks] == [False, False, True, True, False]


def test_a_message_names_the_function_the_block_and_the_operation():
    with pytest.raises(BrokenIr) as caught:
        verify_kernel(parse_kernel(SOUND.replace("add %i, 1:i32", "add %i, 1:i64")))
    assert str(caught.value) == (
        "function k, block b2: `%4:i32 = add %3, 1:i64`: (i32, i64) -> (i32) does not fit the signature "
        "(ANY, ANY) -> (ANY)"
    )


@pytest.mark.parametrize(
    "line",
    [
        "%z:i32 = add %y",
        "%z:i64 = add %y, %y",
        "%z:i32, %w:i32 = add %y, %y",
        "%z:i32 = icmp<eq> %y, %y",
        "%z:i32 = select %y, %y, %y",
        "%z:i32 = zext %y",
        "%z:i64 = trunc %y",
        "%z:i16 = fadd<nearest> 0:i16, 0:i16",
        "%z:i64 = fconvert<nearest> 0:i16",
        "%z:i32 = itof<true> 0:i8",
        "%z:i32 = pick_nan<0> %y, 0:i64",
        "%z:i64 = active",
        "%z:i32 = special<launch_number>",
        "%z:i32 = load<Access(global, 32)> 1:i1, %y",
        "%z:i32 = load<Access(shared, 32, count=2)> 1:i1, %y",
        "%z:i32 = load<Addressing(Access(shared, 32), groups=2)> 1:i1, %y",
        "store<Access(shared, 16)> 1:i1, %y, %y",
        "%z:i32 = atomic<Access(shared, 32, operation=cas)> 1:i1, %y, %y",
        "%z:i32, %w:i64 = sync -1:i32, %y",
        '%z:i64 = host<"free"> %y',
        '%z:i32 = call<"square"> %y, %y',
        '%z:i64 = call<"square"> %y',
        'native<NativeCall(NativeFunction("vgpu.runtime.faults", "trap"), [0])> 1:i1, %y',
    ],
)
def test_widths_that_do_not_fit_the_signature(line):
    with is_refused("does not fit the signature"):
        verify_kernel(parse_kernel(SOUND.replace(STORE, line)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("icmp<eq>", "icmp", "the attribute is None, not of the type Relation"),
        ("icmp<eq>", 'icmp<"eq">', "the attribute is 'eq', not of the type Relation"),
        ("add %i", "add<3> %i", "the attribute is 3, not of the type NoneType"),
        ("shared, 32", 'shared, 32, order="weak"', "field order is 'weak', not of the type MemoryOrder"),
        ("Access(shared, 32)", 'Addressing(Access("shared", 32))', "field space is 'shared', not of the type Space"),
        ("shared, 32", "shared, 32, operation=add", "an atomic must name its operation, and a load or a store none"),
        (STORE, "%z:i32 = atomic<Access(shared, 32)> 1:i1, %y, %y", "an atomic must name its operation"),
        (STORE, "%z:i32 = move %y", "only the linear form has this operation"),
        (STORE, "%z:i24 = parameter<0>", "no value can have 24 bits"),
        (STORE, "$z:i32 = add %y, 1:i32", "a scalar is computed from a vector"),
        (STORE, "return", "only the last operation of a function can return"),
        ("100:i32", "0x100000000:i32", "a constant does not fit in 32 bits"),
        ("[0, 1 .. 31]", "[0, 1 .. 63]", "a constant has 64 lanes, not 32"),
        ("add %n, %n", "add %n, %twice", "not defined on every path"),
        ('"square"> %x', '"square"> %twice', "not defined on every path"),
        ("entry: 0:i32", "entry: %twice", "not defined on every path"),
        ("branch %some", "branch %last", "not defined on every path"),
        ('call<"square">', 'call<"cube">', "the function that it calls is not part of the kernel"),
        ("entry: 0:i32, ", "", "a phi needs one input for each predecessor"),
        ("entry: 0:i32", "entry: 0:i32, before: 1:i32", "a phi needs one input for each predecessor"),
        ("entry: 0:i32", "entry: 0:i64", "a phi of 32 bits has an input of 64"),
        ("%x", "$x", "a scalar phi has an input that is a vector"),
        ("branch %some", "branch %n", "its condition has 32 bits"),
        ("branch %some, before", "jump before", "two targets and a condition"),
        ("latch:\n  jump loop", "latch:\n  branch %last, loop, loop", "both ways of its branch lead to one block"),
        ("latch:\n  jump loop", "latch:\n  branch %last, loop, done", "a latch must jump to its loop's header"),
        ("branch %last, done, latch", "branch %last, loop, latch", "only a loop's latch may jump back"),
        ("branch %some, before, done", "branch %some, before, loop", "a loop has one way in"),
        ("branch %some, before, done", "branch %some, before, latch", "a loop has one way in"),
        ("latch:\n  jump loop", "latch:\n  jump entry", "the first block cannot be jumped to"),
        ("only:\n", "first:\n  branch 1:i1, out, only\nout:\n  return 0:i32\nonly:\n", "only the last operation"),
    ],
)
def test_broken_text(old, new, message):
    assert old in SOUND
    with is_refused(message):
        verify_kernel(parse_kernel(SOUND.replace(old, new)))


def test_a_value_that_leaves_its_loop_without_a_phi():
    text = SOUND.replace("branch %some, before, done", "jump before").replace("entry: 0:i32, ", "")
    verify_kernel(parse_kernel(text))
    with is_refused("a value leaves its loop other than through a phi"):
        verify_kernel(parse_kernel(text.replace('"square"> %x', '"square"> %next')))


def first_result(block):
    return block.ops[0].results[0]


def add_unreachable_block(blocks):
    blocks.append(Block())
    blocks[-1].index = len(blocks) - 1


def lose_the_latch(blocks):
    stranger = Block()
    stranger.index = DONE + 1
    blocks[DONE].predecessors, blocks[ENTRY].targets, blocks[ENTRY].condition = [blocks[LOOP]], [blocks[BEFORE]], None
    blocks[DONE].dominator, blocks[DONE].loop = blocks[LOOP], Loop(blocks[DONE], stranger, None)


# What a pass can leave stale, and the parser would have worked out afresh.
STALE = {
    "has no blocks": list.clear,
    "its index is 7": lambda blocks: setattr(blocks[LATCH], "index", 7),
    "it jumps to a block that is not in the function": lambda blocks: setattr(blocks[BEFORE], "targets", [Block()]),
    "its list of predecessors is out of date": lambda blocks: blocks[DONE].predecessors.pop(),
    "no earlier block leads to it": add_unreachable_block,
    "its dominator is out of date": lambda blocks: setattr(blocks[DONE], "dominator", blocks[LOOP]),
    "its loop is not the innermost one that spans it": lambda blocks: setattr(blocks[LATCH], "loop", None),
    "its loop has no latch among the blocks that follow": lose_the_latch,
    "a value is defined twice": lambda blocks: blocks[BEFORE].ops.append(blocks[BEFORE].ops[0]),
    "does not name the block": lambda blocks: setattr(first_result(blocks[BEFORE]), "block", blocks[ENTRY]),
    "and the operation that define it": lambda blocks: setattr(first_result(blocks[BEFORE]), "op", None),
    "has been replaced": lambda blocks: setattr(first_result(blocks[ENTRY]), "replacement", Node(32, None, 1)),
    "not defined on every path": lambda blocks: blocks[BEFORE].ops.clear(),
}


@pytest.mark.parametrize("message", STALE)
def test_stale_bookkeeping(message):
    kernel = parse_kernel(SOUND)
    STALE[message](kernel.functions[0].blocks)
    with is_refused(message):
        verify_kernel(kernel)


def test_a_function_that_returns_from_another_block_than_its_last():
    kernel = parse_kernel(SOUND)
    kernel.functions[0].returns = kernel.functions[0].blocks[BEFORE]
    with is_refused("the block that returns must come last"):
        verify_kernel(kernel)


def test_a_call_of_a_function_that_is_still_to_be_lowered_is_let_through():
    kernel = parse_kernel(SOUND)
    (call, _) = kernel.functions[0].blocks[DONE].ops
    call.attr, call.args = Function("later"), []
    assert not call.attr.is_finished
    kernel.functions.append(call.attr)
    with is_refused("function later has no blocks"):  # and not for the call, which comes first
        verify_kernel(kernel)


def changed(code, change):
    def apply(instructions):
        place = next(place for place, each in enumerate(instructions) if each.code is code)
        instructions[place] = change(instructions[place])

    return apply


def overwrite_a_slot(instructions):
    place = next(place for place, each in enumerate(instructions) if each.code is ADD)
    (victim, _) = instructions[place].args
    instructions.insert(place, Instruction(MUL, None, (victim, victim), (victim._replace(number=999),)))


LINEAR = {
    "a label is defined twice": lambda instructions: instructions.insert(0, instructions[0]),
    "a point goes on at a label that is not defined": changed(LABEL, lambda each: each._replace(target=999)),
    "it runs off its end": list.pop,
    "it jumps to a label that is not defined": changed(ADD, lambda each: Instruction(GOTO_IF, None, each.args[:1])),
    "does not fit the signature": changed(ADD, lambda each: each._replace(args=each.args[:1])),
    "not of the type Handover": changed(SUSPEND, lambda each: each._replace(attr="end")),
    "a scalar is computed from a vector": changed(
        ADD, lambda each: each._replace(args=[arg._replace(uniform=False) for arg in each.args])
    ),
    "another value has overwritten the slot": overwrite_a_slot,
}


@pytest.mark.parametrize("message", LINEAR)
def test_a_broken_linear_form(message):
    kernel = parse_kernel(SOUND)
    compilation = Compilation(kernel, kernel.functions[0], Tables(kernel))
    for name in ("scalarize", "accesses", "linearize", "frames"):
        PASSES[name](compilation)
    routine = compilation.routine()
    verify_routine(kernel, compilation.function, routine)
    LINEAR[message](routine.instructions)
    with is_refused(message):
        verify_routine(kernel, compilation.function, routine)
