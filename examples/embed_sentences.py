"""Rank sentences by closeness in meaning to the first. Needs `specnn[examples]` and a 91 MB download."""

import argparse

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import specnn
from specnn import Tensor, nn
from specnn.nn import functional as F

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH, HIDDEN, HEADS, LAYERS, VOCABULARY, POSITIONS = 384, 1536, 12, 6, 30522, 512
LONGEST = 256
SENTENCES = [
    "A cat sleeps on the sofa.",
    "The central bank raised interest rates.",
    "My kitten is napping on the couch.",
    "The dog runs through the park.",
]


def group(**members: nn.Module) -> nn.ModuleDict:
    """Nest modules, so that their names are those in the published file."""
    return nn.ModuleDict(members)


class AddAndNorm(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.dense = nn.Linear(inputs, WIDTH)
        self.LayerNorm = nn.LayerNorm(WIDTH, eps=1e-12)

    def forward(self, x: Tensor, residual: Tensor) -> Tensor:
        return self.LayerNorm(self.dense(x) + residual)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        projections = group(**{name: nn.Linear(WIDTH, WIDTH) for name in ("query", "key", "value")})
        self.attention = group(self=projections, output=AddAndNorm(WIDTH))
        self.intermediate = group(dense=nn.Linear(WIDTH, HIDDEN))
        self.output = AddAndNorm(HIDDEN)

    def forward(self, x: Tensor, is_token: Tensor) -> Tensor:
        heads = (
            project(x).unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for project in self.attention["self"].values()
        )
        mixed = F.scaled_dot_product_attention(*heads, attn_mask=is_token[:, None, None, :])
        x = self.attention["output"](mixed.transpose(1, 2).flatten(2), x)
        return self.output(F.gelu(self.intermediate["dense"](x)), x)


class MiniLM(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embeddings = group(
            word_embeddings=nn.Embedding(VOCABULARY, WIDTH),
            position_embeddings=nn.Embedding(POSITIONS, WIDTH),
            token_type_embeddings=nn.Embedding(2, WIDTH),
            LayerNorm=nn.LayerNorm(WIDTH, eps=1e-12),
        )
        self.encoder = group(layer=nn.ModuleList(Layer() for _ in range(LAYERS)))

    def forward(self, tokens: Tensor, is_token: Tensor) -> Tensor:
        """Return one unit vector per sentence: the direction of its tokens' mean."""
        words, positions, types, norm = self.embeddings.values()
        x = norm(words(tokens) + positions.weight[: tokens.shape[1]] + types.weight[0])
        for layer in self.encoder["layer"]:
            x = layer(x, is_token)
        return F.normalize((x * is_token[..., None]).sum(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    sentences = parser.parse_args().sentences

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(LONGEST)
    encoded = tokenizer.encode_batch(sentences)
    tokens = specnn.tensor([sentence.ids for sentence in encoded])
    is_token = specnn.tensor([sentence.attention_mask for sentence in encoded]).bool()

    model = MiniLM().eval()
    weights = specnn.load(hf_hub_download(REPOSITORY, "model.safetensors"))
    # The file also holds a classifier's pooling layer, which embedding does not use.
    model.load_state_dict({name: weights[name] for name in model.state_dict()})
    with specnn.no_grad():
        vectors = model(tokens, is_token)
    for similarity, sentence in sorted(
        zip((vectors @ vectors[0]).tolist(), sentences, strict=True), reverse=True
    ):
        print(f"{similarity:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
