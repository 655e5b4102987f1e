"""What either route has to say once it has written its answer into the problem."""

from dataclasses import dataclass

from workbench.certificates.certificate import Certificate


@dataclass(frozen=True)
class Report:
    backend: str
    certificate: Certificate | None  # None for an infeasible or unbounded problem
