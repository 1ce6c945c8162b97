import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention as attend

from . import BFLOAT, FLOAT, HALF, aten, case, drawn, integers, layout, with_gradients

KERNELS = ["FLASH", "EFFICIENT", "CUDNN"]


def only(kernel):
    return sdpa_kernel(getattr(SDPBackend, f"{kernel}_ATTENTION"))


def operands(dtype=HALF, queries=5, keys=7, heads=2, shared=2, width=8, values=8, grad=True):
    shapes = [(heads, queries, width), (shared, keys, width), (shared, keys, values)]
    return [drawn(2, *shape, dtype=dtype, grad=grad) for shape in shapes]


def heads_second(tensors):
    return [tensor.detach().transpose(1, 2).contiguous().requires_grad_() for tensor in tensors]


@case(kernel=KERNELS, dtype=[HALF, BFLOAT, FLOAT], causal=[False, True], keys=[5, 7])
def attention(kernel, dtype, causal, keys):
    tensors = operands(dtype, keys=keys)
    with only(kernel):
        return with_gradients(attend(*tensors, is_causal=causal, scale=2.0), *tensors)


@case(kernel=KERNELS, form=["transposed", "packed", "grouped", "narrow values", "odd width"])
def attention_forms(kernel, form):
    tensors = {
        "transposed": lambda: [tensor.transpose(1, 2) for tensor in heads_second(operands())],
        "packed": lambda: drawn(2, 5, 3, 2, 8, dtype=HALF, grad=True).permute(2, 0, 3, 1, 4).unbind(),
        "grouped": lambda: operands(heads=4),
        "narrow values": lambda: operands(width=16),
        "odd width": lambda: operands(width=6, values=6),
    }[form]()
    with only(kernel):
        return with_gradients(attend(*tensors, enable_gqa=form == "grouped"), *tensors)


@case(kernel=KERNELS[1:], form=["bool", "added", "learned", "empty row", "causal"])
def attention_masks(kernel, form):
    tensors, mask = operands(), drawn(2, 1, 5, 7, dtype=HALF, grad=form == "learned")
    if form in ("bool", "empty row"):
        mask = mask > -0.5
        mask[:, :, 1] = form == "bool"
    with only(kernel):
        result = attend(*tensors, mask, is_causal=form == "causal")
    return with_gradients(result, *tensors, *([mask] if form == "learned" else []))


@case(dtype=[HALF, FLOAT])
def attention_lower_right(dtype):
    tensors = operands(dtype)
    return with_gradients(attend(*tensors, causal_lower_right(5, 7)), *tensors)


@case(queries=[5, 9], causal=[False, True])
def flash_results(queries, causal):
    result = aten._scaled_dot_product_flash_attention(*operands(queries=queries), 0.0, causal)
    return result[:2], result[4:6], [layout(tensor) for tensor in (*result[2:4], *result[6:])]


@case(keep=[False, True], masked=[False, True])
def efficient_results(keep, masked):
    mask = drawn(2, 2, 5, 8, dtype=HALF)[..., :7] if masked else None
    if masked:
        mask[:, :, 1] = -torch.inf
    result = aten._scaled_dot_product_efficient_attention(*operands(grad=False), mask, keep)
    return result[:2], [layout(tensor) for tensor in result[2:]]


@case(keep=[False, True])
def cudnn_results(keep):
    result = aten._scaled_dot_product_cudnn_attention(*operands(grad=False), None, keep)
    return result[:2], result[4:6], [layout(tensor) for tensor in (*result[2:4], *result[6:])]


@case(window=[(None, None), (2, 0), (1, 2), (2, -1), (-1, 1)], causal=[False, True])
def flash_windows(window, causal):
    tensors = heads_second(operands())
    sizes = {"window_size_left": window[0], "window_size_right": window[1]}
    result = aten._flash_attention_forward(*tensors, None, None, 5, 7, 0.0, causal, False, **sizes)
    return result[1], with_gradients(result[0], *tensors)


@case(causal=[False, True], shape=[(2,), (2, 2)])
def flash_slopes(causal, shape):
    tensors, slopes = heads_second(operands()), drawn(*shape)
    return aten._flash_attention_forward(*tensors, None, None, 5, 7, 0.0, causal, False, alibi_slopes=slopes)[:2]


def packed(heads=2):
    tensors = [drawn(length, count, 8, dtype=HALF, grad=True) for length, count in ((7, heads), (9, 2), (9, 2))]
    return tensors, integers([0, 3, 7]), integers([0, 5, 9])


@case(causal=[False, True], heads=[2, 4])
def flash_lengths(causal, heads):
    tensors, queries, keys = packed(heads)
    result = aten._flash_attention_forward(*tensors, queries, keys, 4, 5, 0.0, causal, False)
    return result[1], with_gradients(result[0], *tensors)


@case()
def flash_used_keys():
    tensors, queries, keys = packed()
    used = integers([4, 2])
    return aten._flash_attention_forward(*tensors, queries, keys, 4, 5, 0.0, True, False, seqused_k=used)[:2]


@case(mask=[0, 1, 2])
def efficient_lengths(mask):
    tensors, queries, keys = packed()
    batch = [tensor[None] for tensor in tensors]
    result = aten._efficient_attention_forward(*batch, None, queries, keys, 4, 5, 0.0, mask, True)
    return layout(result[1]), result[1][..., :3], result[4:], with_gradients(result[0], *tensors)


@case(mask=[1, 2])
def efficient_window(mask):
    tensors = heads_second(operands())
    result = aten._efficient_attention_forward(*tensors, None, None, None, None, None, 0.0, mask, True, window_size=2)
    return result[0], result[1][..., :5], result[4:]


@case(causal=[False, True])
def cudnn_lengths(causal):
    tensors, queries, keys = packed()
    result = aten._cudnn_attention_forward(*tensors, None, queries, keys, 4, 5, True, 0.0, causal)
    return result[1], with_gradients(result[0], *tensors)


@case(kernel=KERNELS, queries=[5, 40], keys=[24, 72])
def attention_dropout(kernel, queries, keys):
    """The values are an identity, so the result shows which weights were dropped."""
    query, key, _ = operands(queries=queries, keys=keys, width=keys)
    value = torch.eye(keys, dtype=HALF).expand(2, 2, keys, keys).contiguous().cuda()
    torch.cuda.default_generators[0].set_offset(8)
    with only(kernel):
        result = attend(query, key, value, dropout_p=0.25)
    return result != 0, torch.cuda.default_generators[0].get_offset()


@case(kernel=KERNELS)
def attention_dropout_gradients(kernel):
    tensors = operands()
    with only(kernel):
        return with_gradients(attend(*tensors, dropout_p=0.25), *tensors)


@case(dtype=[HALF, FLOAT], masked=[False, True], grad=[False, True])
def attention_choice(dtype, masked, grad):
    return torch._fused_sdp_choice(*operands(dtype, grad=grad), drawn(5, 7, dtype=dtype) if masked else None)


@case(dtype=[HALF, FLOAT], padded=[False, True])
def encoder_inference(dtype, padded):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 8, batch_first=True), 2).to("cuda", dtype).eval()
    padding = (torch.arange(4) >= torch.tensor([[4], [2]])).cuda() if padded else None
    with torch.no_grad():
        return model(drawn(2, 4, 16, dtype=dtype), src_key_padding_mask=padding)


@case(weights=[False, True])
def multihead_inference(weights):
    model, tokens = nn.MultiheadAttention(16, 2, batch_first=True).cuda().eval(), drawn(2, 4, 16)
    with torch.no_grad():
        return model(tokens, tokens, tokens, need_weights=weights)
