"""Build a small instance of every architecture in transformers and timm, and compare specnn with torch.

FOLDER keeps torch's results and each verdict, with the traceback of a failure. So the command can be stopped
and started again, and repeats only what has not matched. It exits with 1 if a result differs from torch's,
or if an architecture that was named does not match.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

from sweep.page import Verdicts, page
from sweep.workers import Worker

PACKAGES = ["transformers", "timm"]


def sweep(package: str, arguments: argparse.Namespace) -> Verdicts:
    """Return each architecture's verdicts, by trial."""
    workers = {"record": Worker("torch"), "compare": Worker("specnn")}
    workers["compare_frozen"] = workers["compare"]
    names = workers["compare"].ask("names", package)
    verdicts = {}
    for name in [name for name in names if name in arguments.names or not arguments.names]:
        folder = arguments.folder / package / name
        folder.mkdir(parents=True, exist_ok=True)
        verdicts[name] = {}
        for trial in ["record", "compare", "compare_frozen"][: 2 + arguments.frozen]:
            file = folder / f"{trial}.json"
            verdict = json.loads(file.read_text()) if file.exists() else None
            settled = verdict and (trial == "record" or (verdict[0] == "matches" and not arguments.again))
            if not settled and not (verdict and arguments.resume):
                verdict = workers[trial].verdict(trial, package, name, folder)
                file.write_text(json.dumps(verdict))
                if verdict[0] not in ("runs", "matches"):
                    print(f"{package} {name}, {trial}: {verdict[0]}: {verdict[1]}", flush=True)
            verdicts[name][trial] = verdict
            if verdict[0] not in ("runs", "matches"):
                break
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these architectures")
    parser.add_argument("--package", choices=PACKAGES)
    parser.add_argument("--frozen", action="store_true", help="also run specnn.freeze(model)")
    parser.add_argument("--again", action="store_true", help="repeat what has matched too")
    parser.add_argument("--resume", action="store_true", help="repeat nothing that has a verdict")
    parser.add_argument("--page", type=Path, help="write the results here, as Markdown")
    arguments = parser.parse_intermixed_args()
    results = {
        package: sweep(package, arguments) for package in PACKAGES if arguments.package in (None, package)
    }
    if unknown := set(arguments.names).difference(*results.values()):
        parser.error(f"the sweep has no architecture called {', '.join(sorted(unknown))}")
    last = []
    for package, verdicts in results.items():
        for trial in ["record", "compare", "compare_frozen"][: 2 + arguments.frozen]:
            counts = Counter(verdict[trial][0] for verdict in verdicts.values() if trial in verdict)
            print(
                f"{package}, {trial}:", ", ".join(f"{count} {word}" for word, count in counts.most_common())
            )
        last += [[*verdict.values()][-1][0] for verdict in verdicts.values()]
    if arguments.page:
        arguments.page.write_text(page(results))
    return int(bool(set(last) - {"matches", "eager"}) if arguments.names else "differs" in last)


if __name__ == "__main__":
    sys.exit(main())
