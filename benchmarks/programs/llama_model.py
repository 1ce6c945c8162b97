"""Writes a model of 135 million random 8-bit weights, in Llama's architecture, to the path that it is given."""

import sys

import gguf
import numpy as np

WIDTH, HIDDEN, LAYERS, WORDS, HEADS, KEY_HEADS = 576, 1536, 30, 49152, 9, 3
HEAD_WIDTH = WIDTH // HEADS
FORMAT = gguf.GGMLQuantizationType.Q8_0
MATRICES = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (KEY_HEADS * HEAD_WIDTH, WIDTH),
    "attn_v": (KEY_HEADS * HEAD_WIDTH, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (HIDDEN, WIDTH),
    "ffn_up": (HIDDEN, WIDTH),
    "ffn_down": (WIDTH, HIDDEN),
}


def main(path: str) -> None:
    random, writer = np.random.default_rng(0), gguf.GGUFWriter(path, "llama")

    def add_matrix(name: str, shape: tuple[int, int]) -> None:
        weights = random.standard_normal(shape, np.float32) * 0.02
        writer.add_tensor(f"{name}.weight", gguf.quants.quantize(weights, FORMAT), raw_dtype=FORMAT)

    def add_norm(name: str) -> None:
        writer.add_tensor(f"{name}_norm.weight", np.ones(WIDTH, np.float32))

    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(LAYERS)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_dimension_count(HEAD_WIDTH)
    writer.add_vocab_size(WORDS)
    writer.add_tokenizer_model("no_vocab")
    add_matrix("token_embd", (WORDS, WIDTH))
    add_norm("output")
    for layer in range(LAYERS):
        add_norm(f"blk.{layer}.attn")
        add_norm(f"blk.{layer}.ffn")
        for name, shape in MATRICES.items():
            add_matrix(f"blk.{layer}.{name}", shape)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1])
