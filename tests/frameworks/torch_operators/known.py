"""The known differences, as patterns of names under their causes."""

OP_DB = {
    "The CPU has no such operator to compare with. The recorded cases cover it": [
        *("torch.ops.aten._flash_attention_forward *", "torch.ops.aten._efficient_attention_forward *"),
    ],
    "A sample mixes floats and halves, which the card refuses too": ["_softmax_backward_data float32"],
}

ENTRIES = {
    "op_db lists only the types of a special kernel, and the entry is plain bmm": ["bmm.triton_optimized complex*"],
    "op_db declares types for CUDA, which has no such operator": ["*_flash_attention_for_cpu *"],
    "PyTorch has taken this type since 2.11, though op_db does not say so": ["combinations complex32"],
    "The card took a sample without reaching the kernel that lacks this type": [
        *("isin complex32", "sparse.sampled_addmm complex32", "nn.functional.pdist *float16"),
    ],
}

OPERATORS = {
    "Changed in PyTorch since 2.11": [
        *("_fft_r2c bfloat16", "angle *float16", "polar.out float16"),
        "max_pool3d_with_indices_backward deterministic",
    ],
    "The card does not check that these types agree, and vgpu does": [
        *("_efficient_attention_forward *=*", "addmv *=*", "slow_conv_dilated?d *bias=*", "gelu_backward *=float64"),
        *("*batch_norm* *=float64", "fake_quantize_per_channel_affine_cachemask *=*", "isin.Tensor_Tensor complex32"),
        "log_sigmoid_backward *=*",
    ],
    "vgpu takes what the card refuses, in a call that no public function makes": [
        *("_batch_norm_with_update *=*", "_batch_norm_with_update rearranged*", "*batch_norm_backward *=*"),
        *("batch_norm_backward rearranged*", "batch_norm_update_stats complex*", "native_group_norm* rearranged*"),
        *("rrelu_with_noise *=*", "slow_conv_transpose2d *bias=*", "native_layer_norm_backward *=*"),
    ],
    "vgpu also permutes into bfloat16": ["randperm.generator_out bfloat16"],
    "Other strides, in a gradient": [
        *("_masked_softmax_backward rearranged*", "_slow_conv2d_backward.output_mask rearranged"),
        "convolution_backward rearranged",
    ],
    "A result that was not asked for has another size": ["_unique2 bool", "unique_consecutive *", "unique_dim *"],
    "Gradients that were not asked for are empty tensors on the card": ["native_batch_norm_backward rearranged"],
}

CASES = {
    "Changed in PyTorch since 2.11": [
        *("attention_forms EFFICIENT grouped", "attention_masks * causal", "attention_masks CUDNN empty row"),
        *("cudnn_lengths *", "optimiser Adagrad fused *", "conversion * float8_e4m3fn", "half_fft * bfloat16"),
        "sparse_batch csr",
    ],
    "These kernels drop other weights than vgpu": ["attention_dropout* FLASH*", "attention_dropout* CUDNN*"],
    "An empty tensor for a gradient that was not asked for": ["synchronised_batch_norm * True False"],
    "Other strides": ["sparse_batch coo", "least_squares None *", "least_squares gels *"],
    "The card has no kernel for halves": ["sparse_operator mv bsr float16"],
    "A gradient through two layers is 0.000025 away, just over the tolerance": ["recurrent RNN deep"],
    "The card rounds each step": ["long_reduction * cumsum"],
    "The rule for TF32 is only a fit": ["tf32 pointwise conv2d *"],
    "It fails by name": ["quantised"],
}
