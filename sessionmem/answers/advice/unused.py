"""The skills and MCP servers that were on offer and never used."""

from sessionmem.answers.advice.types import Unused
from sessionmem.answers.provenance import Provenance
from sessionmem.derive import grouped
from sessionmem.derive.entities import Lifecycle
from sessionmem.derive.work.skills import bare
from sessionmem.text.passages import passage

_KINDS = ("skill", "mcp_server")
_IDLE = ("available", "mentioned")


def unused(chosen: Provenance, whole: Provenance) -> tuple[Unused, ...]:
    """Those of the chosen sessions, the most often offered first. A use in any other project or period counts."""
    used = {_name(one) for one in whole.lifecycles(_KINDS) if one.current not in _IDLE}
    offers = (one for one in chosen.lifecycles(_KINDS) if one.transitions[0].state == "available")
    found = []
    for (kind, _), own in grouped((one for one in offers if _name(one) not in used), _name).items():
        name, listing = own[-1].name, chosen.event(own[-1].refs[0])
        evidence = (listing.cite(passage(listing.text, name, 200)),) if listing else ()
        found.append(
            Unused(kind="skill" if kind == "skill" else "mcp_server", name=name, sessions=len(own), evidence=evidence)
        )
    return tuple(sorted(found, key=lambda one: (one.kind, -one.sessions, one.name)))


def _name(lifecycle: Lifecycle) -> tuple[str, str]:
    return lifecycle.kind, bare(lifecycle.name)
