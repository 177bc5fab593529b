"""The tensor functions, as the coverage page lists them."""

from typing import NamedTuple

from specnn_generator.model import Catalog
from specnn_generator.pointwise.entries import PACKAGE


class FunctionRow(NamedTuple):
    name: str
    kind: str
    has_method: bool
    has_inplace: bool
    takes_out: bool


def function_rows(catalog: Catalog) -> list[FunctionRow]:
    members = {member.name for member in catalog.tensor_members}
    entries = (function for file in catalog.pointwise for function in file.functions)
    kinds = {name: entry.kind for entry in entries for name in (entry.name, *entry.aliases)}
    rows = []
    for namespace in catalog.namespaces:
        for export in namespace.exports:
            if export.source.startswith(PACKAGE) and export.name.islower() and not export.name.endswith("_"):
                name = f"{namespace.name}.{export.name}".partition(".")[2]
                kind, takes_out = kinds.get(name, "hand-written"), export.takes_out or name in kinds
                rows.append(FunctionRow(name, kind, name in members, f"{name}_" in members, takes_out))
    return rows
