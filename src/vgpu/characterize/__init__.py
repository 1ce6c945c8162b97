"""Makes a profile from a real card."""

from collections.abc import Callable

import yaml

from vgpu.characterize import identity, timing
from vgpu.characterize.card import Card
from vgpu.errors import Unsupported
from vgpu.profiles.parser import Fields, architecture_defaults
from vgpu.profiles.profile import FORMAT_VERSION, Board

# Each gives some of a profile's keys.
MEASUREMENTS: list[Callable[[Card], dict[str, object]]] = [identity.measure, timing.measure]


def characterize(index: int) -> str:
    card = Card(index)
    fields: dict[str, object] = {}
    for measure in MEASUREMENTS:
        fields.update(measure(card))
    return profile_text(fields)


def profile_text(fields: Fields) -> str:
    """A profile file with only what differs from the architecture's defaults."""
    defaults = architecture_defaults("nvidia", fields["target"])
    if defaults is None:
        raise Unsupported(f"{fields['name']} is {fields['target']}, an architecture that vgpu does not simulate.")
    defaults["board"] = Board._field_defaults | defaults["board"]
    known = {name: value for name, value in fields["attributes"].items() if name in defaults["attributes"]}
    own = _differences({**fields, "attributes": known}, defaults)
    return yaml.safe_dump({"version": FORMAT_VERSION, **own}, sort_keys=False, width=120)


def _differences(fields: Fields, defaults: Fields) -> dict[str, object]:
    own: dict[str, object] = {}
    for key, value in fields.items():
        if isinstance(value, dict):
            if section := _differences(value, defaults.get(key, {})):
                own[key] = section
        elif value != defaults.get(key):
            own[key] = value
    return own
