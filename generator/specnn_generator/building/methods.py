"""Collects the methods, operators and properties that manifests give Tensor."""

from specnn_generator.model import Export, TensorMember
from specnn_generator.problems import Position, Problem


class TensorMembers:
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = problems
        self._members: dict[str, tuple[TensorMember, Position]] = {}

    def add(self, kind: str, export: Export, at: Position) -> None:
        member = TensorMember(export.name, kind, export.source, export.original)
        first, first_at = self._members.setdefault(member.name, (member, at))
        if first != member:
            message = f"Tensor.{member.name} is already defined at {first_at}; rename one of them"
            self.problems.append(Problem(at, message))

    def model(self) -> tuple[TensorMember, ...]:
        return tuple(self._members[name][0] for name in sorted(self._members))
