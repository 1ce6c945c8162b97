"""The known differences, as patterns of names under their causes."""

OP_DB = {
    "The CPU has no such operator to compare with. The recorded cases cover it": [
        *("torch.ops.aten._flash_attention_forward *", "torch.ops.aten._efficient_attention_forward *"),
    ],
    "A sample mixes floats and halves, which the card refuses too": ["_softmax_backward_data float32"],
}

# The recorded release has no difference in which types an entry or an operator takes. These are for later ones.
LATER_ENTRIES = {
    "op_db lists only the types of a special kernel, and the entry is plain bmm": ["bmm.triton_optimized complex*"],
    "op_db declares types for CUDA, which has no such operator": ["*_flash_attention_for_cpu *"],
    "PyTorch has taken this type since 2.11, though op_db does not say so": ["combinations complex32"],
}

LATER_OPERATORS = {
    "The release's own checks have changed. own_checks.py asks all but the backward one": [
        *("_fft_r2c bfloat16", "addmv * self=*", "angle *float16", "native_group_norm* rearranged*"),
        "polar.out float16",
    ],
    "An argument has a new name, so the card's release could not make the call": ["_pdist_backward *"],
}

CASES = {
    "These kernels drop other weights than vgpu": ["attention_dropout* FLASH*", "attention_dropout* CUDNN*"],
    "Other strides": ["sparse_batch coo", "least_squares None *", "least_squares gels *"],
    "The card misreads the statistics. vgpu gives the right answer, and warns": [
        "mixed_batch_norm *float64* last True *"
    ],
    "A gradient through two layers is 0.000025 away, just over the tolerance": ["recurrent RNN deep"],
    "The card rounds each step": [
        *("long_reduction * cumsum", "rounds_once softmax_backward *", "rounds_once group_norm *"),
        *("rounds_once cube float16", "rounds_once smooth_l1_loss bfloat16", "rounds_once sigmoid_backward bfloat16"),
        "rounds_once tanh_backward *",
    ],
    "The rule for TF32 is only a fit": ["tf32 pointwise conv2d *"],
    "It fails by name": ["quantised"],
}

LATER_CASES = {
    "Changed in PyTorch since 2.11": [
        *("attention_forms EFFICIENT grouped", "attention_masks * causal", "attention_masks CUDNN empty row"),
        *("cudnn_lengths *", "optimiser Adagrad fused *", "conversion * float8_e4m3fn", "half_fft * bfloat16"),
        *("sparse_batch csr", "sampled_product_of_narrow_floats *float16 2"),
    ],
}
