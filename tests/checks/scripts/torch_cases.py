"""PyTorch's tensors, under Triton's kernels and its own operators."""

import ctypes

import torch
import triton
import triton.language as tl
from cases import case, run_cases

torch.set_default_device("cuda")


@triton.jit
def fill(out, count, shift, SIZE: tl.constexpr):
    at = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    tl.store(out + at + shift, 1.0, at < count)


@triton.jit
def double(x, count, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)
    tl.store(x + at, tl.load(x + at, at < count) * 2, at < count)


@triton.jit
def softmax_in_place(x, SIZE: tl.constexpr):
    row = x + tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    values = tl.exp(tl.sin(tl.load(row)))
    tl.store(row, values / tl.sum(values))


@triton.jit
def fill_address(address, SIZE: tl.constexpr):
    tl.store(address.to(tl.pointer_type(tl.float32)) + tl.arange(0, SIZE), 1.0)


def idle_stream():
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    return stream


@case
def statistics_are_the_cards():
    before = torch.cuda.memory_allocated()
    x, y = torch.empty(100), torch.empty(128)
    assert torch.cuda.memory_allocated() - before == (1024 if torch.cuda.get_allocator_backend() == "native" else 912)
    del x, y


@case
def into_the_padding():
    x = torch.zeros(100)  # out-of-bounds
    fill[(1,)](x, 101, 0, 128)  # out-of-bounds


@case
def into_the_next_tensor():
    x, _ = torch.zeros(128), torch.zeros(128)
    fill[(2,)](x, 129, 0, 128)  # out-of-bounds


@case
def before_the_start():
    _, x = torch.zeros(128), torch.zeros(128)
    fill[(1,)](x, 128, -1, 128)  # out-of-bounds


@case
def past_a_large_tensor():
    x = torch.zeros(6_000_001)
    fill[(1,)](x, 2, 6_000_000, 128)  # out-of-bounds


@case
def lines_of_a_kernel():
    @triton.jit
    def gather(x, out):
        at = tl.arange(0, 512)
        values = tl.load(x + at)  # out-of-bounds
        tl.store(out + at, values)

    gather[(1,)](torch.zeros(500), torch.zeros(512))


@case
def pointer_of_the_last_of_many_dropped_tensors():
    for _ in range(5):
        torch.zeros(64)
    x = torch.zeros(64)  # use-after-free
    address = x.data_ptr()
    del x  # use-after-free
    torch.zeros(8)
    fill_address[(1,)](address + 128, 32)  # use-after-free


@case
def pointer_of_a_dropped_tensor_that_a_later_one_covered_in_part():
    below = torch.zeros(128)
    x = torch.zeros(256)  # use-after-free
    address = x.data_ptr()
    del below, x  # use-after-free
    torch.zeros(256)
    fill_address[(1,)](address + 512, 32)  # use-after-free


@case
def pointer_of_a_dropped_tensor():
    x = torch.zeros(64)  # use-after-free
    address = x.data_ptr()
    del x  # use-after-free
    fill_address[(1,)](address, 64)  # use-after-free


@case
def overrun_in_backward():
    class Overrunning(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.clone()

        @staticmethod
        def backward(context, gradient):
            out = torch.empty_like(gradient)
            fill[(1,)](out, 11, 0, 128)  # out-of-bounds
            return out

    loss = Overrunning.apply(torch.ones(10, requires_grad=True)).sum()
    loss.backward()  # out-of-bounds
    torch.cuda.synchronize()


@case
def in_place_with_spare_threads():
    for size in (16, 64):
        x = torch.ones(4, size)
        double[(1,)](x, size - 3, size)
        softmax_in_place[(4,)](x, size)
        assert abs(x.sum().item() - 4) < 1e-4


@case
def empty_reaches_item():
    x = torch.empty(8)  # uninitialized
    y = x + 1  # uninitialized
    del x
    total = y.clone().sum()
    total.item()  # uninitialized


@case
def tail_that_a_kernel_left_out():
    x = torch.empty(200)  # uninitialized
    fill[(1,)](x, 200, 0, 128)
    x[:128].cpu()
    x.cpu()  # uninitialized


@case
def recycled_block_holds_the_right_answer():
    expected = torch.ones(200)
    torch.ones(200)
    x = torch.empty(200)
    fill[(1,)](x, 200, 0, 128)
    torch.equal(x, expected)  # native: uninitialized
    torch.allclose(x, expected)  # uninitialized


@case
def carried_through_operators_into_a_kernel():
    x = torch.empty(4, 8)  # uninitialized
    x[:, :6] = 1
    moved = torch.cat([x.t(), torch.ones(8, 4)])  # uninitialized
    moved = moved.half().float()
    double[(1,)](moved, 24, 64)
    double[(1,)](moved, 25, 64)  # uninitialized


@case
def copied_by_a_kernel_and_then_summed():
    @triton.jit
    def copy(source, target):
        values = tl.load(source + tl.arange(0, 128))  # uninitialized
        tl.store(target + tl.arange(0, 128), values)

    x = torch.empty(128)  # uninitialized
    y = torch.zeros(128)
    copy[(1,)](x, y)  # uninitialized
    del x
    y.sum().item()  # uninitialized


@case
def unwritten_parts_that_are_ignored():
    x, rows = torch.empty(8, 4), torch.tensor([1, 5])
    x[rows] = 2.0
    x[0, ::2] = 3.0
    written = torch.zeros(8, 1, dtype=torch.bool).index_fill_(0, rows, True)
    assert x[rows].sum().item() == 16
    assert torch.where(written, x * 2, 0).sum().item() == 32
    assert (x @ torch.ones(4, 3))[5].tolist() == [8] * 3
    assert x.sum(1)[1].item() == 8
    assert x.clone()[0, ::2].tolist() == [3, 3]
    assert torch.addmm(torch.empty(2, 2), torch.ones(2, 2), torch.ones(2, 2), beta=0).sum().item() == 8
    assert torch.empty(4).normal_().isfinite().all().item()
    assert torch.empty(4).copy_(x[1]).sum().item() == 8
    assert torch.zeros_like(x).sum().item() == 0
    assert torch.add(x[1], 1, out=torch.empty(4)).sum().item() == 12


@case
def unwritten_index():
    rows = torch.empty(1, dtype=torch.int64)  # uninitialized
    picked = torch.arange(4.0)[rows.clamp(0, 3)]  # uninitialized
    picked.item()  # uninitialized


@case
def indices_that_a_kernel_trusts_are_not_varied():
    x = torch.empty(2, 4, 4)
    x[0] = 1
    pooled, indices = torch.ops.aten.max_pool2d_with_indices(x, [2])
    gradient = torch.ops.aten.max_pool2d_with_indices_backward(
        torch.ones_like(pooled), x, [2], [2], [0], [1], False, indices
    )
    assert gradient.sum().item() == 8


@case
def between_the_strides_of_a_write():
    x = torch.empty(100_000)
    x[::2] = 1
    x[99_998].item()
    x[99_999].item()  # uninitialized


@case
def missing_wait_stream():
    x, side = torch.ones(1000), idle_stream()
    x.mul_(3)  # stream-race
    with torch.cuda.stream(side):
        double[(1,)](x, 100, 128)  # stream-race
    torch.cuda.synchronize()


@case
def missing_record_stream():
    if torch.cuda.get_allocator_backend() != "native":
        return
    x, side = torch.ones(1000), idle_stream()  # native: stream-race
    with torch.cuda.stream(side):
        x.sum()  # native: stream-race
    del x  # native: stream-race
    torch.zeros(1000)  # native: stream-race


@case
def with_record_stream():
    x, side = torch.ones(1000), idle_stream()
    with torch.cuda.stream(side):
        x.sum()
    x.record_stream(side)
    del x
    for _ in range(3):
        torch.zeros(1000)


@case
def streams_on_other_columns_and_rows():
    x, y, first, second = torch.ones(30_000, 8), torch.ones(8, 4), torch.tensor([0, 2]), torch.tensor([1, 7])
    side = idle_stream()
    x[:, :3].mul_(2)
    y[first] = y[first] + 1
    with torch.cuda.stream(side):
        x[:, 3:].mul_(3)
        y.index_select(0, second)
    torch.cuda.synchronize()


@case
def streams_on_one_column():
    x, side = torch.ones(30_000, 8), idle_stream()
    x[:, :4].mul_(2)  # stream-race
    with torch.cuda.stream(side):
        x[:, 3:].sum()  # stream-race
    torch.cuda.synchronize()


@case
def streams_on_one_indexed_row():
    x, rows, side = torch.ones(8, 4), torch.tensor([0, 2]), idle_stream()
    x[2].zero_()  # stream-race
    with torch.cuda.stream(side):
        x[rows]  # stream-race
    torch.cuda.synchronize()


@case
def training_step():
    layers = torch.nn.Embedding(10, 16), torch.nn.TransformerEncoderLayer(16, 2, 32, 0), torch.nn.Linear(16, 10)
    model, tokens = torch.nn.Sequential(*layers), torch.arange(8).view(4, 2)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        loss = torch.nn.functional.cross_entropy(model(tokens).view(8, 10), tokens.view(8))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    assert loss.item() > 0
    assert torch.ones(4, device="cpu").pin_memory().cuda(non_blocking=True).sum().item() == 4


@case
def download_read_before_the_wait():
    host = torch.zeros(100, device="cpu").pin_memory()
    host.copy_(torch.ones(100), non_blocking=True)  # host-race
    host.sum()  # host-race
    torch.cuda.synchronize()


@case
def batches_from_workers_in_pinned_memory():
    with torch.device("cpu"):
        rows = torch.utils.data.TensorDataset(torch.ones(64, 3000))
        total, host = torch.zeros((), device="cuda"), torch.zeros((), pin_memory=True)
        for _ in range(2):
            for (batch,) in torch.utils.data.DataLoader(rows, batch_size=4, num_workers=2, pin_memory=True):
                total += batch.cuda(non_blocking=True).sum()
                assert batch.sum() == 12000
        host.copy_(total, non_blocking=True)
        torch.cuda.current_stream().record_event().synchronize()
        assert host == 2 * 64 * 3000


@case
def graph_with_temporaries():
    x, graph = torch.ones(100), torch.cuda.CUDAGraph()
    double[(1,)](x, 100, 128)
    with torch.cuda.graph(graph):
        temporary = x + 1
        double[(1,)](temporary, 100, 128)
        out = temporary.sum()
        del temporary
    for _ in range(2):
        graph.replay()
    assert out.item() == 600


@case
def overrun_in_a_graph():
    graph = torch.cuda.CUDAGraph()
    fill[(1,)](torch.empty(128), 101, 0, 128)
    with torch.cuda.graph(graph):
        fill[(1,)](torch.empty(100), 101, 0, 128)  # out-of-bounds
    graph.replay()


@case
def input_of_a_graph_is_rebound():
    x, graph = torch.ones(100), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x + 1  # use-after-free
    x = torch.zeros(100)  # use-after-free
    graph.replay()


@case
def compiled_into_graphs():
    step = torch.compile(lambda x: (x * 2).relu() + 1, mode="reduce-overhead")
    for value in range(4):
        out = step(torch.full((100,), float(value)))
        double[(1,)](out, 100, 128)
        assert out.cpu().tolist() == [4 * value + 2] * 100


run_cases(RuntimeError, ctypes.CDLL(None).cudaGetLastError)
