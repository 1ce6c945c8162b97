"""Times PyTorch on a simulated GPU against the same program on the CPU without vgpu, with vgpu's cache empty.

Give it a Python that has torch, torchvision and transformers. It downloads distilgpt2 once. Times leave out imports
and the loading of the model, and include moving it to the GPU, and so vgpu's start. Each is the best of several runs,
taken in turns. The exit status is 1 if a goal is missed, or if the two give different answers.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile

GOAL_RATIO = 1.5
GOAL_MICROSECONDS = 60
RUNS = 3

PROGRAM = """
import json, sys, time
import torch
work, device = sys.argv[1:]
torch.manual_seed(0)

if work == "distilgpt2":
    import transformers
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    prompt = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")("A GPU is", return_tensors="pt")
    start = time.perf_counter()
    tokens = model.to(device).generate(**prompt.to(device), min_new_tokens=64, max_new_tokens=64, pad_token_id=0)
    answer = tokens[0].tolist()
elif work == "resnet18":
    import torchvision
    model, images, labels = torchvision.models.resnet18(), torch.randn(32, 3, 224, 224), torch.arange(32)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    start = time.perf_counter()
    loss = torch.nn.functional.cross_entropy(model.to(device)(images.to(device)), labels.to(device))
    loss.backward()
    optimizer.step()
    answer = [loss.item(), model.fc.bias.abs().sum().item()]
else:
    values = torch.ones(16, 16, device=device)
    start = time.perf_counter()
    for _ in range(5000):
        total = (values @ values + values).relu_().sum()
    answer = [total.item()]
print(json.dumps([time.perf_counter() - start, answer]))
"""
SMALL_OPERATORS = 4 * 5000


def measure(python: str, work: str) -> tuple[float, float, bool]:
    """The seconds on the CPU and under vgpu, and whether they agree. TF32 convolutions allow no closer match."""
    seconds: dict[str, list[float]] = {"cpu": [], "cuda": []}
    answers = {}
    for _ in range(RUNS):
        for device, prefix in (("cpu", []), ("cuda", [sys.executable, "-m", "vgpu", "run"])):
            with tempfile.TemporaryDirectory() as cache:
                command = [*prefix, python, "-c", PROGRAM, work, device]
                output = subprocess.check_output(command, env={**os.environ, "VGPU_CACHE_DIR": cache})
            elapsed, answers[device] = json.loads(output)
            seconds[device].append(elapsed)
    tolerance = 1e-2 if work == "resnet18" else 0
    agree = all(math.isclose(*pair, rel_tol=tolerance) for pair in zip(answers["cpu"], answers["cuda"], strict=True))
    return min(seconds["cpu"]), min(seconds["cuda"]), agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    python, missed = parser.parse_args().python, False
    for work in ("distilgpt2", "resnet18", "small"):
        plain, simulated, agree = measure(python, work)
        if work == "small":
            each, plain_each = (1e6 * seconds / SMALL_OPERATORS for seconds in (simulated, plain))
            line = f"a small operator: {each:.1f} µs, against {plain_each:.1f} µs (goal {GOAL_MICROSECONDS} µs)"
            missed |= each > GOAL_MICROSECONDS
        else:
            line = (
                f"{work}: {simulated:.2f} s, {simulated / plain:.2f} times the CPU's {plain:.2f} s (goal {GOAL_RATIO})"
            )
            missed |= simulated > GOAL_RATIO * plain
        print(line + ("" if agree else "; the answers differ"), flush=True)
        missed |= not agree
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
