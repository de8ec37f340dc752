"""Writes a one-layer Llama with random weights. Usage: tiny_model.py OUT.gguf

It writes nonsense, but llama-server templates, tokenizes and refuses for it as
for any model. Its tokens are letters, pairs of them and bytes, so it counts
about 2.5 times as many as o200k does, which Pleat has to find out.
"""

import string
import sys
from itertools import product

import numpy as np
from gguf import GGUFWriter, TokenType

WIDTH = 64
HEADS = 2
TRAINED_CONTEXT = 32768  # Far above what the server loads, so the two cannot be confused.
CHAT_TEMPLATE = (
    "{% for m in messages %}[{{ m.role }}] {{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}[assistant] {% endif %}"
)
SPACE = "\u2581"  # SentencePiece's stand-in for a space


def vocabulary() -> dict[str, TokenType]:
    tokens = {"<unk>": TokenType.UNKNOWN, "<s>": TokenType.CONTROL, "</s>": TokenType.CONTROL}
    tokens |= {f"<0x{byte:02X}>": TokenType.BYTE for byte in range(256)}
    letters = SPACE + string.ascii_lowercase
    pairs = ["".join(pair) for pair in product(letters, string.ascii_lowercase)]
    return tokens | dict.fromkeys([*letters, *pairs], TokenType.NORMAL)


def write(path: str) -> None:
    tokens = vocabulary()
    writer = GGUFWriter(path, "llama")
    writer.add_context_length(TRAINED_CONTEXT)
    writer.add_block_count(1)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_chat_template(CHAT_TEMPLATE)

    rng = np.random.default_rng(0)
    writer.add_tensor("token_embd.weight", rng.standard_normal((len(tokens), WIDTH), np.float32))
    # Byte tokens are never chosen, so that the output is valid UTF-8.
    output = rng.standard_normal((len(tokens), WIDTH), np.float32)
    output[[kind != TokenType.NORMAL for kind in tokens.values()]] = 0
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", rng.standard_normal((WIDTH, WIDTH), np.float32) / WIDTH)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    write(sys.argv[1])
