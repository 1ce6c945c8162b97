"""Times PyTorch's random operators on a simulated GPU against the CPU's. Run it under `vgpu run`.

Each figure is the best of five, in nanoseconds for each number.
"""

import time

import torch

OPERATORS = {
    "uniform_": lambda values: values.uniform_(-0.1, 0.1),
    "normal_": lambda values: values.normal_(0, 0.02),
    "dropout": lambda values: torch.nn.functional.dropout(values, 0.1),
}
SIZES = 100_000, 10_000_000


def nanoseconds(operator: str, size: int, device: str) -> float:
    values, times = torch.ones(size, device=device), []
    for _ in range(5):
        start = time.perf_counter_ns()
        OPERATORS[operator](values)
        torch.cuda.synchronize()
        times.append(time.perf_counter_ns() - start)
    return min(times) / size


if __name__ == "__main__":
    for name in OPERATORS:
        for count in SIZES:
            cpu, gpu = (nanoseconds(name, count, device) for device in ("cpu", "cuda"))
            print(f"{name:10} {count:>12,}   CPU {cpu:5.1f}   vgpu {gpu:5.1f}")
