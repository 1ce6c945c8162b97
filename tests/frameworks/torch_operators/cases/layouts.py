"""Sparse, nested and quantised tensors."""

import torch
from torch.nn import functional

from . import BFLOAT, FLOAT, HALF, case, drawn, with_gradients

LAYOUTS = ["coo", "csr", "csc", "bsr", "bsc"]


def sparse(form, *shape, dtype=FLOAT):
    blocks = (2, 2) if form in ("bsr", "bsc") else None
    return drawn(*shape, dtype=dtype).relu().to_sparse(layout=getattr(torch, f"sparse_{form}"), blocksize=blocks)


def shown(tensor):
    return str(tensor.layout), tensor.device.type, tensor.to_dense().contiguous()


SPARSE_ACTIONS = {
    "itself": lambda a: a,
    "mm": lambda a: a @ drawn(4, 3, dtype=a.dtype),
    "mv": lambda a: a @ drawn(4, dtype=a.dtype),
    "dense first": lambda a: drawn(3, 4, dtype=a.dtype) @ a,
    "both": lambda a: a @ a,
    "add": lambda a: a + a,
    "add to dense": lambda a: drawn(4, 4, dtype=a.dtype) + a,
    "in place": lambda a: a.mul_(2).neg_(),
    "sum": lambda a: a.sum(),
    "transpose": lambda a: a.t(),
    "to coo": lambda a: a.to_sparse(),
    "round trip": lambda a: a.cpu().cuda().double(),
}


@case(action=SPARSE_ACTIONS, form=LAYOUTS, dtype=[FLOAT, HALF])
def sparse_operator(action, form, dtype):
    return shown(SPARSE_ACTIONS[action](sparse(form, 4, 4, dtype=dtype)))


@case(form=["coo", "csr"])
def sparse_gradient(form):
    left, right = sparse(form, 4, 4).requires_grad_(), drawn(4, 3, grad=True)
    torch.sparse.mm(left, right).sum().backward()
    return shown(left.grad), right.grad


@case(form=["coo", "csr"])
def sparse_batch(form):
    left = torch.stack([drawn(4, 4).tril(), drawn(4, 4).triu()]).to_sparse(layout=getattr(torch, f"sparse_{form}"))
    return torch.bmm(left, drawn(2, 4, 3))


@case()
def sparse_algebra():
    triangle = (drawn(4, 4).triu() + 2 * torch.eye(4).cuda()).to_sparse_csr()
    sampled = torch.sparse.sampled_addmm(triangle, drawn(4, 2), drawn(2, 4))
    solved = torch.triangular_solve(drawn(4, 2), triangle).solution
    return shown(sampled), solved.contiguous(), shown(torch.sparse.softmax(sparse("coo", 4, 4), 1))


@case(kind=["SGD", "SparseAdam", "Adagrad"])
def sparse_embedding(kind):
    table = torch.nn.Embedding(5, 3, sparse=True).cuda()
    stepper = getattr(torch.optim, kind)(table.parameters(), 0.1)
    for _ in range(2):
        table(torch.tensor([1, 3, 1]).cuda()).square().sum().backward()
        stepper.step()
    return table.weight, shown(table.weight.grad)


NESTED_ACTIONS = {
    "arithmetic": lambda a: (a * a + a).relu(),
    "linear": lambda a: functional.linear(a, drawn(3, 8), drawn(3)),
    "layer_norm": lambda a: functional.layer_norm(a, [8], drawn(8), drawn(8)),
    "softmax": lambda a: a.softmax(-1),
    "gelu": lambda a: functional.gelu(a),
    "matmul": lambda a: a.transpose(1, 2) @ a,
    "round trip": lambda a: a.cpu().cuda().double(),
    "in place": lambda a: a.clone().mul_(2),
}


def padded(tensor):
    return torch.nested.to_padded_tensor(tensor.contiguous(), 0.0) if tensor.is_nested else tensor


@case(action=NESTED_ACTIONS, form=[torch.strided, torch.jagged])
def nested_operator(action, form):
    parts = [drawn(2, 8, grad=True), drawn(3, 8, grad=True)]
    return with_gradients(padded(NESTED_ACTIONS[action](torch.nested.as_nested_tensor(parts, layout=form))), *parts)


@case(form=[torch.strided, torch.jagged], dtype=[FLOAT, BFLOAT], grad=[False, True])
def nested_attention(form, dtype, grad):
    parts = [drawn(length, 2, 8, dtype=dtype, grad=grad) for length in (2, 3)]
    tokens = torch.nested.as_nested_tensor(parts, layout=form).transpose(1, 2)
    result = padded(functional.scaled_dot_product_attention(tokens, tokens, tokens).transpose(1, 2))
    return with_gradients(result, *parts) if grad else result


@case()
def quantised():
    return torch.quantize_per_tensor(drawn(5), 0.1, 3, torch.qint8).dequantize()
