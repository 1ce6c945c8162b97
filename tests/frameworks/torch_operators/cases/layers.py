import torch
from torch import nn
from torch.nn import functional

from . import BFLOAT, DOUBLE, FLOAT, HALF, aten, case, drawn, integers, layout, with_gradients

CONVOLUTIONS = {
    "1d": lambda: nn.Conv1d(4, 2, 3, padding=1),
    "2d": lambda: nn.Conv2d(4, 2, 3, stride=2, padding=1),
    "3d": lambda: nn.Conv3d(4, 2, 2, dilation=2),
    "grouped": lambda: nn.Conv2d(4, 2, 3, groups=2),
    "depthwise": lambda: nn.Conv2d(4, 8, 3, groups=4),
    "depthwise 3d": lambda: nn.Conv3d(4, 4, 3, groups=4),
    "transposed": lambda: nn.ConvTranspose2d(4, 2, 2, stride=2, output_padding=1),
}


def channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


@case(form=CONVOLUTIONS, dtype=[FLOAT, HALF, DOUBLE], last=[False, True], cudnn=[True, False])
def convolution(form, dtype, last, cudnn):
    layer = CONVOLUTIONS[form]().to("cuda", dtype)
    image = drawn(2, 4, *[3] * len(layer.kernel_size), dtype=dtype, grad=True)
    with torch.backends.cudnn.flags(enabled=cudnn, allow_tf32=False):
        return with_gradients(layer(channels_last(image) if last else image), image, *layer.parameters())


@case(dtype=[FLOAT, HALF], biased=[False, True])
def fused_convolution(dtype, biased):
    image, weight, added = (drawn(*shape, dtype=dtype) for shape in ((2, 4, 4, 4), (2, 4, 3, 3), (2, 2, 2, 2)))
    rest = drawn(2, dtype=dtype) if biased else None, (1, 1), (0, 0), (1, 1), 1
    return aten.cudnn_convolution_relu(image, weight, *rest), aten.cudnn_convolution_add_relu(
        image, weight, added, 0.5, *rest
    )


@case(dtype=[FLOAT, HALF, BFLOAT], wide=[False, True], training=[True, False], last=[False, True])
def batch_norm(dtype, wide, training, last):
    layer = nn.BatchNorm2d(4).to("cuda", FLOAT if wide else dtype).train(training)
    layer.running_mean += 0.25
    image = drawn(2, 4, 2, 3, dtype=dtype, grad=True)
    result = layer(channels_last(image) if last else image)
    return with_gradients(result, image, *layer.parameters()), layer.running_mean, layer.running_var


@case(name=["cudnn_batch_norm", "native_batch_norm"], dtype=[FLOAT, HALF], training=[True, False])
def batch_norm_statistics(name, dtype, training):
    statistics = drawn(4), drawn(4) + 2
    return getattr(aten, name)(drawn(2, 4, 2, 3, dtype=dtype), drawn(4), drawn(4), *statistics, training, 0.1, 1e-3)


@case(dtype=[FLOAT, HALF, BFLOAT])
def batch_norm_with_update(dtype):
    image, weight, statistics = drawn(2, 4, 2, 3, dtype=dtype, grad=True), drawn(4, grad=True), (drawn(4), drawn(4) + 2)
    result = aten._batch_norm_with_update(image, weight, drawn(4), *statistics, 0.1, 1e-3)
    return result[1:], statistics, with_gradients(result[0], image, weight)


@case(dtype=[FLOAT, HALF, DOUBLE], last=[False, True], affine=[True, False])
def synchronised_batch_norm(dtype, last, affine):
    wide = torch.promote_types(dtype, FLOAT)
    image, other, gradient = (drawn(count, 4, 2, 3, dtype=dtype) for count in (2, 3, 2))
    image, gradient = (channels_last(image), channels_last(gradient)) if last else (image, gradient)
    weight, bias = (drawn(4, dtype=wide), drawn(4, dtype=wide)) if affine else (None, None)
    running = drawn(4, dtype=wide), drawn(4, dtype=wide) + 2
    parts = [torch.batch_norm_stats(part, 1e-3) for part in (image, other)]
    stacked = [torch.stack(pair) for pair in zip(*parts, strict=True)]
    whole = torch.batch_norm_gather_stats_with_counts(image, *stacked, *running, 0.1, 1e-3, integers([12, 18], wide))
    even = torch.batch_norm_gather_stats(image, *stacked, *running, 0.1, 1e-3, 12)
    sums = torch.batch_norm_backward_reduce(gradient, image, *whole, weight, True, affine, affine)
    back = torch.batch_norm_backward_elemt(gradient, image, *whole, weight, *sums[:2], integers([12, 18]))
    return parts, whole, even, running, torch.batch_norm_elemt(image, weight, bias, *whole, 1e-3), sums, back


@case(dtype=[FLOAT, HALF, BFLOAT, DOUBLE], weighted=[True, False], eps=[None, 0.1])
def rms_norm(dtype, weighted, eps):
    values = (drawn(2, 3, 4) * 0.05).to(dtype).requires_grad_()
    weight = drawn(3, 4, dtype=dtype, grad=True) if weighted else None
    result, scale = aten._fused_rms_norm(values, [3, 4], weight, eps)
    return scale, with_gradients(result, values, *([weight] if weighted else []))


@case(name=["layer_norm", "rms_norm", "group_norm"], dtype=[HALF, BFLOAT], wide=[False, True])
def normalisation(name, dtype, wide):
    values, weight = drawn(2, 4, 4, dtype=dtype, grad=True), drawn(4, dtype=FLOAT if wide else dtype, grad=True)
    return with_gradients(getattr(functional, name)(values, 2 if name == "group_norm" else [4], weight), values, weight)


@case(name=["softmax", "log_softmax"], dtype=[HALF, BFLOAT])
def softmax_to_float(name, dtype):
    values = drawn(3, 5, dtype=dtype, grad=True)
    return with_gradients(getattr(torch, name)(values, 1, dtype=FLOAT), values)


@case(
    kind=["LSTM", "GRU", "RNN", "relu", "projected"],
    form=["plain", "deep", "packed", "no bias", "half", "without cudnn"],
)
def recurrent(kind, form):
    kind, extra = {"relu": ("RNN", {"nonlinearity": "relu"}), "projected": ("LSTM", {"proj_size": 2})}.get(
        kind, (kind, {})
    )
    deep, dtype = form in ("deep", "packed"), HALF if form == "half" else FLOAT
    options = {"bias": form != "no bias", "batch_first": deep, "bidirectional": deep, **extra}
    layer = getattr(nn, kind)(2, 3, 1 + deep, **options).to("cuda", dtype)
    steps = drawn(3, 4, 2, dtype=dtype, grad=True)
    with torch.backends.cudnn.flags(enabled=form != "without cudnn", allow_tf32=False):
        result, state = layer(nn.utils.rnn.pack_padded_sequence(steps, [4, 2, 1], True) if form == "packed" else steps)
        results = [result[0] if form == "packed" else result, *(state if kind == "LSTM" else [state])]
        offsets = [weight.storage_offset() for weight in layer.parameters()]
        return with_gradients(results, steps, *layer.parameters()), offsets


@case(kind=["LSTMCell", "GRUCell"], dtype=[FLOAT, HALF], bias=[True, False])
def cell(kind, dtype, bias):
    layer, step = getattr(nn, kind)(2, 3, bias).to("cuda", dtype), drawn(4, 2, dtype=dtype, grad=True)
    return with_gradients(layer(step, layer(step)), step, *layer.parameters())


@case()
def cell_workspaces():
    return aten._thnn_fused_lstm_cell(drawn(2, 12), drawn(2, 12), drawn(2, 3)), aten._thnn_fused_gru_cell(
        drawn(2, 9), drawn(2, 9), drawn(2, 3), drawn(9), drawn(9)
    )


@case(form=["cudnn", "cudnn tensors", "native"], impossible=[False, True])
def ctc_loss(form, impossible):
    scores = drawn(5, 2, 4, grad=True)
    targets = torch.tensor([1, 2, 3, 3, 3, 3] if impossible else [1, 2, 3, 3, 1, 2], dtype=torch.int32)
    lengths = [5, 5], [2, 4]
    if form != "cudnn":
        targets, lengths = targets.cuda(), [integers(values) for values in lengths]
    targets = targets.long() if form == "native" else targets
    loss = functional.ctc_loss(scores.log_softmax(2), targets, *lengths, reduction="none", zero_infinity=True)
    return with_gradients(loss, scores)


@case()
def cudnn_ctc_results():
    targets = torch.tensor([1, 2, 3, 3, 1], dtype=torch.int32)
    return aten._cudnn_ctc_loss(drawn(5, 2, 4).log_softmax(2), targets, [5, 5], [2, 3], 0, True, False)


@case(dtype=[FLOAT, HALF])
def spatial_transformer(dtype):
    image, theta = drawn(2, 2, 3, 4, dtype=dtype, grad=True), drawn(2, 2, 3, dtype=dtype, grad=True)
    grid = torch.cudnn_affine_grid_generator(theta, 2, 2, 3, 2)
    return grid, with_gradients(functional.grid_sample(image, grid, align_corners=True), image, theta)


@case(mode=[0, 1, 2], dtype=[FLOAT, HALF], grad=[False, True])
def embedding_bag(mode, dtype, grad):
    table = drawn(5, 3, dtype=dtype, grad=grad)
    result = torch.embedding_bag(table, integers([1, 4, 2, 2, 0]).long(), integers([0, 2, 2]).long(), False, mode)
    return result[:3], layout(result[3]), with_gradients(result[0], table) if grad else None


@case(kind=["Adam", "AdamW", "SGD", "Adagrad"], way=["fused", "foreach"], dtype=[FLOAT, BFLOAT])
def optimiser(kind, way, dtype):
    weights = [drawn(5, dtype=dtype, grad=True), drawn(2, 3, dtype=dtype, grad=True)]
    extra = {"momentum": 0.9} if kind == "SGD" else {}
    stepper = getattr(torch.optim, kind)(weights, 0.1, weight_decay=0.1, **{way: True}, **extra)
    for _ in range(3):
        for weight in weights:
            weight.grad = drawn(*weight.shape, dtype=dtype)
        nn.utils.clip_grad_norm_(weights, 1.0)
        stepper.step()
    return weights


@case(fused=[False, True])
def scaled_gradients(fused):
    weight, scaler = drawn(5, grad=True), torch.amp.GradScaler(init_scale=4, growth_interval=2)
    stepper = torch.optim.Adam([weight], torch.tensor(0.1).cuda(), fused=fused, capturable=True, amsgrad=True)
    for factor in (1, torch.inf, 2, 3):
        stepper.zero_grad()
        scaler.scale((weight * weight).sum() * factor).backward()
        scaler.step(stepper)
        scaler.update()
    return weight, scaler.get_scale(), stepper.state[weight]["step"]


@case(dtype=[HALF, BFLOAT, DOUBLE])
def unscaling(dtype):
    gradients, found = [drawn(3, dtype=dtype)], torch.zeros(1).cuda()
    torch._amp_foreach_non_finite_check_and_unscale_(gradients, found, torch.tensor([0.5]).cuda())
    return gradients, found
