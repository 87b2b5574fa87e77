"""Writes a model with random weights that llama.cpp can serve: python tiny_model.py FILE. Each byte is a token."""

import sys

import gguf
import numpy

WIDTH, HEADS = 64, 2
tokens = [b"<unk>", b"<s>", b"</s>", *(b"<0x%02X>" % byte for byte in range(256))]
kinds = [gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256]
random = numpy.random.default_rng(1)

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(8192)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(WIDTH)
writer.add_block_count(1)
writer.add_head_count(HEADS)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_tokenizer_model("llama")
writer.add_add_space_prefix(False)
writer.add_token_list(tokens)
writer.add_token_scores([0.0] * len(tokens))
writer.add_token_types(kinds)

for name in "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm":
    writer.add_tensor(f"{name}.weight", numpy.ones(WIDTH, numpy.float32))
for name in "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down":
    writer.add_tensor(f"blk.0.{name}.weight", numpy.zeros((WIDTH, WIDTH), numpy.float32))
# Every token leads to the same odds, in which the small letters stand out, so that it writes valid text with no end.
writer.add_tensor("token_embd.weight", numpy.ones((len(tokens), WIDTH), numpy.float32))
output = random.normal(0, 0.01, (len(tokens), WIDTH)).astype(numpy.float32)
output[3 + ord("a") : 3 + ord("z")] += 0.5
writer.add_tensor("output.weight", output)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
