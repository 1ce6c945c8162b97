"""torch.profiler: operators, copies and graphs are GPU events, tied to the operators that started them."""

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile, record_function, schedule

BOTH = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
x = torch.ones(64, 64).cuda()

with profile(activities=BOTH) as recorded, record_function("step"):
    (x @ x).relu().cpu()
on_gpu = [event.name for event in recorded.events() if event.device_type == DeviceType.CUDA]
assert {"step", "Memcpy DtoH (Device -> Pageable)"} <= set(on_gpu), on_gpu
(product,) = (event for event in recorded.events() if event.name == "aten::mm" and event.device_type == DeviceType.CPU)
assert [kernel.name for kernel in product.kernels] == ["aten::mm"], on_gpu
assert 0 < product.device_time_total <= product.cpu_time_total
assert "cudaMemcpyAsync" in recorded.key_averages().table()

counts = []


def count_sums(finished):
    counts.append(sum(len(event.kernels) for event in finished.events() if event.name == "aten::add"))


with profile(activities=BOTH, schedule=schedule(wait=1, warmup=1, active=2), on_trace_ready=count_sums) as recorded:
    for _ in range(8):
        x = x + x
        recorded.step()
assert counts == [2, 2], counts
print("ok")
