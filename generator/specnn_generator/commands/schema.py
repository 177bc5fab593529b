"""`specnn schema`."""

import json
from argparse import Namespace

from specnn_generator.reading.format import json_schema


def run(arguments: Namespace) -> int:
    print(json.dumps(json_schema(), indent=2))
    return 0
