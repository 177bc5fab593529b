format: 1
functionals:
  gumbel_softmax:
    signature: "(logits: tensor, tau: float = 1, hard=False, eps=1e-10, dim=-1)"
    doc: |
      Draws a differentiable sample from categorical distributions, as `softmax((logits + noise) / tau)`.

      The noise has the Gumbel distribution. With `hard`, the result is one-hot and has the soft sample's gradient.
    checks:
      - {require: eps == 1e-10, at: call, warns: UserWarning, message: eps is deprecated and has no effect}
    compose: |
      noise = -(-specnn.rand_like(logits).clamp_min(1e-20).log()).log()
      soft = specnn.softmax((logits + noise) / tau, dim)
      if not hard:
          return soft
      specnn.zeros_like(soft).scatter(dim, soft.argmax(dim, keepdim=True), 1.0) - soft.detach() + soft
  normalize:
    signature: "(input: tensor, p=2.0, dim: int | ints | None = 1, eps=1e-12, out: tensor | None = None)"
    doc: Divides by the `p`-norm along `dim`, or by `eps` where that is larger.
    compose: |
      result = input / input.norm(p, dim, keepdim=True).clamp_min(eps)
      result if out is None else out.copy_(result)
