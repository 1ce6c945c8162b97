"""What the bridge needs to know of an operator's schema."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from .placement import HostOperand, host_operand

# They write all of their first operand, and read none of it.
_OVERWRITING = {"copy_", "fill_", "zero_", "_foreach_zero_"}


@dataclass(frozen=True, slots=True)
class Parameter:
    """One that takes tensors."""

    name: str
    position: int
    is_read: bool
    is_written: bool
    on_host: HostOperand


@dataclass(frozen=True, slots=True)
class Signature:
    parameters: tuple[Parameter, ...]
    aliases: tuple[str | None, ...]  # for each result, the parameter that it is, or None if it is new
    writes: bool  # some of its operands
    is_foreach: bool  # it does another operator on each tensor of its lists
    takes_device: bool
    takes_numbers: bool  # in the place of tensors
    is_pure: bool  # it only makes new results from the tensors among its positional arguments


def overload(name: str) -> torch._ops.OpOverload:
    """A name with no namespace is ATen's."""
    namespace, _, name = name.rpartition("::")
    packet, _, variant = name.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace or "aten"), packet), variant or "default")


def signature_of(operator: torch._ops.OpOverload) -> Signature:
    schema, parameters, aliased = operator._schema, [], {}
    for position, argument in enumerate(schema.arguments):
        if "Tensor" not in str(argument.type):
            continue
        if argument.alias_info:
            aliased[frozenset(argument.alias_info.before_set)] = argument.name
        overwritten = argument.is_out or (position == 0 and operator._opname in _OVERWRITING)
        parameters.append(
            Parameter(
                name=argument.name,
                position=position,
                is_read=not overwritten,
                is_written=argument.is_write,
                on_host=host_operand(operator, argument),
            )
        )
    aliases = [each.alias_info and aliased[frozenset(each.alias_info.before_set)] for each in schema.returns]
    writes = any(parameter.is_written for parameter in parameters)
    takes_device = any(each.name == "device" for each in schema.arguments)
    has_named_tensors = any(schema.arguments[parameter.position].kwarg_only for parameter in parameters)
    return Signature(
        parameters=tuple(parameters),
        aliases=tuple(aliases),
        writes=writes,
        is_foreach=operator._opname.startswith("_foreach_"),
        takes_device=takes_device,
        takes_numbers=torch._C._should_allow_numbers_as_tensors(operator._opname),
        is_pure=bool(aliases) and not (writes or takes_device or has_named_tensors or any(aliases)),
    )
