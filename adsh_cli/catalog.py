"""Every method by name. Nothing here imports a method, so listing them is instant."""

import pkgutil
from typing import Any, Literal, NamedTuple

from adsh_cli.errors import unknown_name


class Entry(NamedTuple):
    title: str
    kind: Literal["image", "table"]
    location: str
    """Where the implementation is, as `module:name`."""


def _image(title: str, location: str) -> Entry:
    return Entry(title, "image", f"adsh_cli.vision.methods.{location}")


def _table(title: str, name: str) -> Entry:
    return Entry(title, "table", f"adsh_cli.tabular.methods:{name}")


# Tables list methods in this order.
METHODS: dict[str, Entry] = {
    "supervised": _image("Supervised", "supervised:Supervised"),
    "cbl": _image("CBL", "cbl:ClassBalancedLoss"),
    "resampling": _image("Re-Sampling", "resampling:Resampling"),
    "ldam": _image("LDAM", "ldam:Ldam"),
    "mean-teacher": _image("Mean-Teacher", "mean_teacher:MeanTeacher"),
    "mixmatch": _image("MixMatch", "mixmatch:MixMatch"),
    "remixmatch": _image("ReMixMatch", "remixmatch:ReMixMatch"),
    "fixmatch": _image("FixMatch", "fixmatch:FixMatch"),
    "darp": _image("DARP", "darp:Darp"),
    "crest": _image("CReST", "crest:Crest"),
    "adsh": _image("Adsh", "adsh:Adsh"),
    "flexmatch": _image("FlexMatch", "flexmatch:FlexMatch"),
    "freematch": _image("FreeMatch", "freematch:FreeMatch"),
    "abc": _image("ABC", "abc:Abc"),
    "simpro": _image("SimPro", "simpro:SimPro"),
    "acr": _image("ACR", "acr:Acr"),
    "cdmad": _image("CDMAD", "cdmad:Cdmad"),
    "svc": _table("SVC", "Svc"),
    "mmtsvm": _table("MMTSVM", "Mmtsvm"),
    "mtmmtsvm": _table("MTMMTSVM", "Mtmmtsvm"),
}

CPU_RECIPES = ("small", "finetune")
"""The others take hours or days without a GPU."""

CRT = "crt"
"""The `method` of a run made by `adsh crt`. It needs a parent, so it is no entry above."""


def find_method(name: str) -> Entry:
    if name not in METHODS:
        raise unknown_name("method", name, METHODS)
    return METHODS[name]


def load_method(name: str) -> Any:
    return pkgutil.resolve_name(find_method(name).location)
