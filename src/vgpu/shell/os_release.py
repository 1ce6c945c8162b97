"""The /etc/os-release of the system that `--os` names."""

import re

from vgpu.errors import VgpuError
from vgpu.spelling import suggestion

# Name, family and usual version.
_SYSTEMS = {
    "ubuntu": ("Ubuntu", "debian", "24.04"),
    "debian": ("Debian GNU/Linux", "", "12"),
    "rhel": ("Red Hat Enterprise Linux", "fedora", "9"),
    "rocky": ("Rocky Linux", "rhel centos fedora", "9"),
    "almalinux": ("AlmaLinux", "rhel centos fedora", "9"),
    "centos": ("CentOS Stream", "rhel fedora", "9"),
    "fedora": ("Fedora Linux", "", "42"),
    "amzn": ("Amazon Linux", "fedora", "2023"),
    "sles": ("SLES", "suse", "15"),
}
_CODE_NAMES = {
    ("ubuntu", "20.04"): "focal",
    ("ubuntu", "22.04"): "jammy",
    ("ubuntu", "24.04"): "noble",
    ("debian", "11"): "bullseye",
    ("debian", "12"): "bookworm",
    ("debian", "13"): "trixie",
}


def os_release(choice: str, source: str) -> str:
    match = re.fullmatch(r"([a-z]+)[-: ]?([0-9][0-9.]*)?", choice.strip().lower())
    if not match or match[1] not in _SYSTEMS:
        hint = suggestion(match[1] if match else choice, _SYSTEMS)
        raise VgpuError(f"{source}: expected one of {', '.join(_SYSTEMS)}, as in ubuntu:22.04; not '{choice}'.{hint}")
    name, family, usual_version = _SYSTEMS[match[1]]
    version = match[2] or usual_version
    lines = {
        "NAME": f'"{name}"',
        "PRETTY_NAME": f'"{name} {version}"',
        "ID": match[1],
        "ID_LIKE": family and f'"{family}"',
        "VERSION": f'"{version}"',
        "VERSION_ID": f'"{version}"',
        "VERSION_CODENAME": _CODE_NAMES.get((match[1], version), ""),
    }
    return "".join(f"{key}={value}\n" for key, value in lines.items() if value)
