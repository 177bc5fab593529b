"""transformers' `generate` under `freeze`, with the cache that it makes by default."""

from support.processes import output_of, start_python

PROGRAM = """
import specnn
specnn.as_torch()
import torch, transformers

SIZES = dict(vocab_size=50, hidden_size=32, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2)
TOKENS = dict(pad_token_id=0, bos_token_id=1, eos_token_id=2, initializer_range=0.2)
KINDS = {
    "llama": dict(num_key_value_heads=1),
    "gpt2": dict(attn_implementation="eager", max_position_embeddings=64),
    "gemma2": dict(num_key_value_heads=1, head_dim=16, sliding_window=24),
}
prompts = torch.tensor([[0, 0, 3, 4, 5, 6], [9, 8, 3, 4, 5, 6]])
settings = dict(min_new_tokens=50, max_new_tokens=50, output_logits=True, return_dict_in_generate=True)
for kind, particular in KINDS.items():
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES, **TOKENS, **particular)
    model, runs = transformers.AutoModelForCausalLM.from_config(config).eval(), []
    wanted = model.generate(prompts, attention_mask=prompts != 0, **settings).logits
    model.lm_head.register_forward_hook(lambda *_: runs.append(None))
    got = specnn.freeze(model).generate(prompts, attention_mask=prompts != 0, **settings).logits
    torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)
    print(len(runs))
"""


def test_a_few_traces_serve_every_token():
    llama, gpt2, gemma2 = map(int, output_of(start_python("-W", "error::UserWarning", "-c", PROGRAM)).split())
    # A window needs a plan for before it slides, and one for after.
    assert 0 < llama < 10 and 0 < gpt2 < 10 and 0 < gemma2 < 25
