"""What the bridge must do as a card does. It runs on a real card too. Tests of two GPUs skip without them."""

import gc
import tempfile
import threading
import unittest

import torch
import triton
import triton.language as tl
from torch import distributed, nn

two_gpus = unittest.skipIf(torch.cuda.device_count() < 2, "needs two GPUs")


@triton.autotune([triton.Config({"BLOCK": block}) for block in (32, 128)], key=["count"], reset_to_zero=["total"])
@triton.jit
def add_up(values, total, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(values + at, at < count, 0)))


@triton.jit
def count_slowly(out, rounds):
    for _ in range(rounds):
        tl.atomic_add(out, 1)


def counting(length=6, device="cuda"):
    return torch.arange(float(length), device=device)


class Operands(unittest.TestCase):
    def test_views_are_written_in_place(self):
        matrix = counting().view(2, 3)
        matrix.t()[1:].mul_(10)
        self.assertEqual(matrix.tolist(), [[0, 10, 20], [3, 40, 50]])

    def test_results_keep_their_layout(self):
        images = torch.ones(2, 3, 4, 5, device="cuda").to(memory_format=torch.channels_last)
        self.assertEqual((images + 1).stride(), images.stride())

    def test_a_row_times_a_large_matrix(self):
        row, bias = torch.randint(9, (1, 300)).float(), torch.randint(9, (1031,)).float()
        wide = torch.randint(9, (300, 1040)).float()
        for cut in (lambda m: m[:, 9:], lambda m: m[:, 9:].contiguous(), lambda m: m.t().contiguous()[9:].t()):
            operands = bias.cuda(), row.cuda(), cut(wide.cuda())
            self.assertTrue(torch.equal(torch.addmm(*operands).cpu(), torch.addmm(bias, row, cut(wide))))
            self.assertTrue(torch.equal(torch.mm(*operands[1:]).cpu(), row @ cut(wide)))
            self.assertTrue(torch.equal(torch.addmm(*operands, beta=2).cpu(), 2 * bias + row @ cut(wide)))

    def test_a_row_with_gaps_and_special_values_times_a_large_matrix(self):
        rows, matrix = torch.randint(1, 9, (1, 2062)).float(), torch.randint(1, 9, (1031, 300)).float()
        rows[0, 0], matrix[0, 1], matrix[1030, 2], matrix[5, 3] = 0, torch.inf, -torch.inf, torch.nan
        expected = (rows[:, ::2].t() * matrix).sum(0, keepdim=True)
        for stored in (matrix.cuda(), matrix.t().contiguous().cuda().t()):
            torch.testing.assert_close((rows.cuda()[:, ::2] @ stored).cpu(), expected, rtol=0, atol=0, equal_nan=True)
        repeated = matrix[:, :1].cuda().expand(1031, 300)
        self.assertEqual((rows.cuda()[:, ::2] @ repeated).unique().tolist(), [expected[0, 0].item()])

    def test_large_cpu_tensors_never_share_memory(self):
        """The bridge reuses such memory, and falls back on malloc for what does not fit."""
        counting()
        kept = {}
        for number, megabytes in enumerate((1, 3.5, 2, 7, 1.01, 3.5, 9, 2, 1)):
            kept[number] = torch.full((int(megabytes * 2**20),), number, dtype=torch.uint8)
            if number % 3 == 2:
                del kept[number - 1]
        giant = torch.empty(3 << 29, dtype=torch.uint8)
        giant[:: 1 << 20] = 99
        for number, tensor in kept.items():
            self.assertEqual(tensor.unique().tolist(), [number])

    def test_a_large_upload_reaches_kernels_and_operators(self):
        values, total = torch.ones(3 << 18), torch.zeros(1, device="cuda")
        values[-1] = 5
        target = torch.zeros(len(values) + 2, device="cuda")
        target[1:-1].copy_(values)
        add_up[(1,)](target[-4:], total, 4)
        self.assertEqual((target.sum().item(), total.item()), (len(values) + 4, 7))

    def test_out_is_resized_or_filled(self):
        for length in (0, 2, 6, 9):
            out = torch.empty(length, device="cuda")
            self.assertIs(torch.add(counting(), 1, out=out), out)
            self.assertEqual(out.tolist(), [1, 2, 3, 4, 5, 6])

    def test_overlap_is_refused(self):
        values = counting()
        self.assertRaisesRegex(RuntimeError, "single memory location", values[1:].add_, values[:-1])

    def test_numbers_do_not_widen(self):
        self.assertEqual((torch.tensor(5.5, device="cuda").half() % 2).dtype, torch.half)
        self.assertEqual((counting().int() % 2.5).tolist(), [0, 1, 2, 0.5, 1.5, 0])

    def test_conjugates(self):
        values = torch.tensor([[1 + 2j]], device="cuda")
        self.assertEqual((values.conj() @ values).item(), 5)
        self.assertEqual(values.conj().imag.clone().item(), -2)

    def test_mixed_devices_raise_a_plain_runtime_error(self):
        with self.assertRaisesRegex(RuntimeError, "same device") as caught:
            counting() + counting(device="cpu")
        self.assertIs(type(caught.exception), RuntimeError)
        self.assertRaisesRegex(RuntimeError, "same device", torch.cat, [counting(), counting(device="cpu")])
        self.assertEqual((counting(2) + torch.tensor(1.0)).tolist(), [1, 2])

    def test_autograd_sees_a_list_operator_write(self):
        for count in (1, 2):
            leaf = counting().requires_grad_()
            saved = [counting() for _ in range(count)]
            product = leaf * saved[0]
            torch._foreach_add_(saved, 1)
            self.assertRaisesRegex(RuntimeError, "modified by an inplace", product.sum().backward)

    def test_results_are_freed_at_once(self):
        gc.disable()
        self.addCleanup(gc.enable)
        values, before = counting(), torch.cuda.memory_allocated()
        (values + 1).sort()
        self.assertEqual(torch.cuda.memory_allocated(), before)

    def test_the_cpus_autocast_and_the_default_device_do_not_reach_in(self):
        with torch.autocast("cpu"), torch.device("cuda"):
            self.assertEqual((torch.ones(2, 2) @ torch.ones(2, 2)).dtype, torch.float32)
        with torch.autocast("cuda"):
            self.assertEqual((counting(4).view(2, 2) @ counting(4).view(2, 2)).dtype, torch.half)

    def test_inference_mode_leaves_nothing_behind(self):
        values = counting()
        with torch.inference_mode():
            (values + 1).add_(1)
        self.assertEqual(values.add_(1).sum().item(), 21)

    def test_transforms(self):
        slopes = torch.func.vmap(torch.func.grad(lambda x: x**2))(counting(3))
        self.assertEqual(slopes.tolist(), [0, 2, 4])

    def test_deterministic_mode_refuses_what_a_card_cannot_repeat(self):
        torch.use_deterministic_algorithms(True)
        self.addCleanup(torch.use_deterministic_algorithms, False)
        pooled = nn.functional.adaptive_avg_pool2d(counting().view(1, 2, 3).requires_grad_(), 2)
        for refused in (pooled.sum().backward, counting().histc, lambda: counting().median(0)):
            self.assertRaisesRegex(RuntimeError, "does not have a deterministic implementation", refused)
        self.assertEqual(counting().median().item(), 2)

    def test_copies_convert(self):
        source = counting(device="cpu").view(2, 3)
        self.assertEqual(torch.empty(3, 2, dtype=torch.int8, device="cuda").t().copy_(source).tolist(), source.tolist())
        self.assertEqual(counting()[::2].to("cpu", torch.float64).tolist(), [0, 2, 4])

    def test_memory_comes_back_after_empty_cache(self):
        for value in range(3):
            self.assertEqual(torch.full((1 << 20,), value, device="cuda").sum().item(), value << 20)
            torch.cuda.empty_cache()

    def test_threads(self):
        totals = []

        def work():
            with torch.cuda.stream(torch.cuda.Stream()):
                totals.append(sum(counting().sum() for _ in range(50)).item())

        threads = [threading.Thread(target=work) for _ in range(4)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
        self.assertEqual(totals, [750] * 4)


class Streams(unittest.TestCase):
    def test_an_operator_waits_for_a_kernel(self):
        count = torch.zeros(1, dtype=torch.int32, device="cuda")
        for done in range(1, 4):
            count_slowly[(1,)](count, 300_000)
            self.assertEqual((count + 0).item(), done * 300_000)

    def test_an_operator_waits_for_another_stream(self):
        count, side = torch.zeros(1, dtype=torch.int32, device="cuda"), torch.cuda.Stream()
        count_slowly[(1,)](count, 300_000)
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self.assertEqual((count + 0).item(), 300_000)

    def test_sleep_holds_the_stream(self):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        torch.cuda._sleep(400_000_000)
        end.record()
        self.assertFalse(end.query())
        end.synchronize()
        self.assertGreater(start.elapsed_time(end), 100)

    def test_autotuner(self):
        total = torch.zeros(1, device="cuda")
        add_up[lambda chosen: (triton.cdiv(100, chosen["BLOCK"]),)](counting(100), total, 100)
        self.assertEqual(total.item(), 4950)

    def test_loader_with_workers_and_pinned_memory(self):
        counting()
        loader = torch.utils.data.DataLoader(range(40), 8, num_workers=2, pin_memory=True)
        batches = list(loader)
        self.assertTrue(all(batch.is_pinned() for batch in batches))
        self.assertEqual(sum(batch.cuda(non_blocking=True).sum() for batch in batches).item(), 780)


class Graphs(unittest.TestCase):
    def test_capture_computes_nothing(self):
        values, graph, factor = counting(2), torch.cuda.CUDAGraph(), torch.tensor(2.0)
        with torch.cuda.graph(graph):
            highest, where = (values.add_(1) * factor).max(0)
        factor.fill_(100)
        self.assertEqual(values.tolist(), [0, 1])
        for _ in range(2):
            graph.replay()
        self.assertEqual((values.tolist(), highest.item(), where.item()), ([2, 3], 6, 1))

    def test_training_step(self):
        def losses(graphed):
            torch.manual_seed(0)
            model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 1)).cuda()
            optimizer, data = torch.optim.Adam(model.parameters(), capturable=True), counting(16).view(4, 4)

            def step():
                optimizer.zero_grad()
                loss = model(data).square().mean()
                loss.backward()
                optimizer.step()
                return loss.detach()

            side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                step()
            torch.cuda.current_stream().wait_stream(side)
            if not graphed:
                return [step().item() for _ in range(3)]
            with torch.cuda.graph(graph):
                loss = step()
            return [graph.replay() or loss.item() for _ in range(3)]

        torch.testing.assert_close(losses(graphed=True), losses(graphed=False), rtol=1e-4, atol=0)


def add_one_to_shared(tensor):
    tensor.add_(1)
    torch.cuda.synchronize()


def train_sharded(rank, folder, wrapper):
    from torch.distributed import fsdp

    torch.cuda.set_device(rank)
    distributed.init_process_group("nccl", f"file://{folder}/store", rank=rank, world_size=2)

    def loss_after_training(wrap, rows):
        torch.manual_seed(0)
        model = wrap(nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2)).cuda())
        optimizer, data = torch.optim.SGD(model.parameters(), 0.1), counting(16).view(4, 4) / 16
        for _ in range(3):
            optimizer.zero_grad()
            model(data[rows]).square().mean().backward()
            optimizer.step()
        return model(data).square().mean().item()

    wrappers = {"DDP": nn.parallel.DistributedDataParallel, "FSDP": fsdp.FullyShardedDataParallel}
    sharded = loss_after_training(wrappers.get(wrapper, fsdp.fully_shard), slice(rank, None, 2))
    torch.testing.assert_close(sharded, loss_after_training(lambda model: model, slice(None)), rtol=1e-4, atol=0)
    distributed.destroy_process_group()


class Processes(unittest.TestCase):
    def test_a_tensor_is_shared_with_a_child(self):
        values = counting(3)
        child = torch.multiprocessing.get_context("spawn").Process(target=add_one_to_shared, args=(values,))
        child.start()
        child.join()
        self.assertEqual((values * 1).tolist(), [1, 2, 3])

    @two_gpus
    def test_sharded_training(self):
        for wrapper in ("DDP", "FSDP", "FSDP2"):
            with self.subTest(wrapper), tempfile.TemporaryDirectory() as folder:
                torch.multiprocessing.spawn(train_sharded, (folder, wrapper), nprocs=2)


@two_gpus
class TwoGpus(unittest.TestCase):
    def test_copies(self):
        matrix = counting().view(2, 3)
        self.assertEqual((matrix.t().to("cuda:1", torch.half) + 1).tolist(), [[1, 4], [2, 5], [3, 6]])
        target = torch.zeros(2, 6, device="cuda:1")
        target[:, ::2] = matrix
        self.assertEqual(target[1].tolist(), [3, 0, 4, 0, 5, 0])

    def test_operands_must_be_on_one(self):
        self.assertRaisesRegex(RuntimeError, "same device", torch.add, counting(), counting(device="cuda:1"))
        self.assertRaisesRegex(RuntimeError, "same device", torch.cat, [counting(), counting(device="cuda:1")])

    def test_data_parallel(self):
        model, data = nn.Linear(3, 2).cuda(), counting().view(2, 3)
        result = nn.DataParallel(model)(data)
        result.sum().backward()
        torch.testing.assert_close(result, model(data))
        self.assertEqual(model.bias.grad.tolist(), [2, 2])


if __name__ == "__main__":
    unittest.main()
