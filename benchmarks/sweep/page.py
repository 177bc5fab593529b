"""The page of what runs and what does not."""

import textwrap
from importlib.metadata import version

# For each architecture and each trial: a word, and the reason.
Verdicts = dict[str, dict[str, list[str]]]

INTRODUCTION = """<!-- Written by benchmarks/architectures.py; do not edit. -->
# Architectures that run

`python benchmarks/architectures.py FOLDER --frozen --page docs/architectures.md` builds a small instance of
each architecture, runs it on torch and on specnn [in torch's place](standing-in.md), and writes this page.

- In transformers, an architecture is a model type that an `Auto` class knows, with its default configuration
  made small. Both libraries load one checkpoint. They run `forward`, its gradients, a short `generate`, and
  the image and audio encoders, as far as torch takes the inputs that the sweep guesses.
- In timm it is a family: the models of one source file whose names start with one word. The first stands for
  the rest, and runs `forward` on 128 by 128 pixels, unless it needs its own size. Only a huge one is cut
  to two layers.

Weights are random. An architecture *matches* if every output has torch's shape and dtype, and is within a
thousandth of its largest value; gradients, within a hundredth. So must a sample of each layer's output be,
apart from the layers inside a mixture of experts. One that *differs* gives other numbers without an error.
An *unsettled* one does too, but has no one right answer: its own results move when something changes that
torch leaves open.
"""


def page(results: dict[str, Verdicts]) -> str:
    return "\n".join([INTRODUCTION, *(_section(*package) for package in results.items())])


def _section(package: str, verdicts: Verdicts) -> str:
    compared = {name: trials["compare"] for name, trials in verdicts.items() if "compare" in trials}
    matching = [name for name, (word, _) in compared.items() if word == "matches"]
    differing = sum(word == "differs" for word, _ in compared.values())
    lines = [
        f"## {package} {version(package)}\n",
        f"**{len(matching)} of the {len(compared)} that torch ran match "
        f"({len(matching) / len(compared):.1%})**, and {differing} differ.\n",
    ]
    if failing := [name for name in compared if name not in matching]:
        lines += ["| does not match | why |", "|---|---|"]
        lines += [f"| {name} | {': '.join(compared[name]).replace('|', '/')} |" for name in failing] + [""]
    lines += [_listed("These match", matching), *_frozen(verdicts)]
    untried = [name for name in verdicts if name not in compared]
    lines += [
        _listed(
            "These were not compared, as the sweep found no small instance and inputs that torch runs",
            untried,
        )
    ]
    return "\n".join(lines)


def _frozen(verdicts: Verdicts) -> list[str]:
    frozen = {
        name: trials["compare_frozen"] for name, trials in verdicts.items() if "compare_frozen" in trials
    }
    if not frozen:
        return []
    eager = [name for name, (word, _) in frozen.items() if word == "eager"]
    others = {name: verdict for name, verdict in frozen.items() if verdict[0] not in ("matches", "eager")}
    return [
        f"Under [`freeze(model)`](freeze.md), **{len(frozen) - len(eager) - len(others)} of those match "
        f"with no warning**, and {len(eager)} match and say that some call ran eagerly.\n",
        *(f"- Frozen, {name} is {': '.join(verdict)}.\n" for name, verdict in others.items()),
        _listed("These say so", eager),
    ]


def _listed(heading: str, names: list[str]) -> str:
    return (
        textwrap.fill(f"{heading}: {', '.join(names)}.", 120, break_on_hyphens=False) + "\n" if names else ""
    )
