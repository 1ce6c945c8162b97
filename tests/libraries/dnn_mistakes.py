"""Runs the case that the first argument names, for test_dnn.py."""

import ctypes
import sys

import numpy as np
from sweep.areas._dnn import dnn, handle
from sweep.areas._dnn_graph import DESCRIPTOR, Descriptor, Typed, configurations
from sweep.areas.dnn_graph_attention import HEADS, LENGTHS, Attention
from sweep.areas.dnn_graph_descriptors import convolution
from sweep.calling import Device, made, must, runtime

SIZE, NON_BLOCKING = 32, 1


def ragged(missing_rows):
    """The queries' memory is smaller than their descriptor's sizes say."""
    graph = Attention("ragged", "f2", SIZE)
    graph.whole()
    queries = next(each for each in graph.tensors if each.shape[1:] == (*graph.scores[1:3], SIZE))
    queries.pointer = Device(np.ones((sum(LENGTHS["queries"]) - missing_rows, HEADS, SIZE), "f2")).address
    graph.run()


def page_written_meanwhile(place):
    """The second sequence has 9 keys, so it uses 2 of its 5 pages."""
    graph = Attention("paged padded", "f2", SIZE)
    graph.whole()
    container, table = graph.tensors[2:4]
    page, size = int(table.get()[1, 0, place, 0]), container.strides[0] * 2
    first, second = (made(runtime.cudaStreamCreateWithFlags, NON_BLOCKING) for _ in range(2))
    must(runtime.cudaDeviceSynchronize() or dnn.cudnnSetStream(handle(), first))
    graph.run()
    must(runtime.cudaMemsetAsync(container.pointer + page * size, 0, size, second))


def not_modelled():
    graph, engine = convolution(), Descriptor(2)
    must(engine.set(1300, graph.described()) or engine.set(1301, 34))
    cards_plan = Typed(24, np.frombuffer(b'{"engine": {"engineId": 34}}\0', "u1"))
    statuses = Descriptor(14).status, Descriptor(41).set(2806, engine), Descriptor(5).set(405, cards_plan)
    assert {*statuses, dnn.cudnnBackendFinalize(engine)} == {3000}


def no_engine():
    graph, text = Attention("", "f2", 20), ctypes.create_string_buffer(200)
    graph.whole()
    assert list(configurations(graph.described())) == []
    for wanted in b"no engine takes the graph: the size of a head must be a multiple of 8", b"":
        dnn.cudnnGetLastErrorString(text, len(text))
        assert text.value == wanted


def counted_configuration():
    count = np.zeros((), "i8")
    must(dnn.cudnnBackendGetAttribute(convolution().plan(), 401, DESCRIPTOR, 0, count, None))
    assert count == 1


{
    "ragged_in_tight_memory": lambda: ragged(0),
    "ragged_beyond_its_memory": lambda: ragged(1),
    "unlisted_page_written_meanwhile": lambda: page_written_meanwhile(2),
    "listed_page_written_meanwhile": lambda: page_written_meanwhile(1),
    "not_modelled": not_modelled,
    "no_engine": no_engine,
    "counted_configuration": counted_configuration,
}[sys.argv[1]]()
runtime.cudaDeviceSynchronize()
print("ended")
