"""A switch with several ASICs has a config for each, and one for the host that holds them."""

from __future__ import annotations

import re

from rocelab.sonic.documents import Document, metadata


def namespaces(data: Document) -> dict[int | None, Document]:
    """The configs in one file, by ASIC. The host's, or a plain switch's only one, is under None."""
    asics = {int(name[4:]): part for name, part in data.items() if re.fullmatch("asic[0-9]{1,3}", name)}
    parts: dict[int | None, Document] = {None: data.get("localhost", {})}
    parts |= dict(sorted(asics.items()))
    is_split = (asics or data.keys() == {"localhost"}) and all(isinstance(part, dict) for part in parts.values())
    return parts if is_split else {None: data}


def is_an_asic(data: Document) -> bool:
    return not metadata(data).keys().isdisjoint(("asic_name", "asic_id", "sub_role"))


def with_hosts_model(data: Document, host: Document) -> Document:
    """An ASIC's config may leave the model to the host's."""
    model = {field: value for field, value in metadata(host).items() if field in ("hwsku", "platform")}
    if model.keys() <= metadata(data).keys():
        return data
    return data | {"DEVICE_METADATA": {"localhost": model | metadata(data)}}
