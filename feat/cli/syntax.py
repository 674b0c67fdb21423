"""YAML as configs use it, and the `--set` changes to a config."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import yaml

from feat.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 20

_BOOL, _FLOAT, _TIME, _VALUE = (
    f"tag:yaml.org,2002:{name}" for name in ("bool", "float", "timestamp", "value")
)


class _Loader(yaml.SafeLoader):
    """As in YAML 1.2, 1e3 is a number, and `no` and `on` are words: columns and classes have such names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag not in (_BOOL, _TIME, _VALUE)]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver(_BOOL, re.compile(r"(?i)(true|false)$"), list("tTfF"))
for _side in (_Loader, _Dumper):
    _side.add_implicit_resolver(_FLOAT, re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789"))


def read_settings(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is too large for a config: the limit is {MAX_BYTES:,} bytes.")
    settings = _parse(content, str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold settings such as 'data: table.csv' and 'target: price'.")
    return settings


def write_settings(settings: dict[str, Any]) -> str:
    return yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def apply_changes(settings: dict[str, Any], changes: Sequence[str]) -> None:
    """Each change is `key=value` or `section.key=value`, with the value in YAML."""
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set takes KEY=VALUE, such as model.gens=50, not {change!r}.")
        *sections, last = key.strip().split(".", MAX_DEPTH)
        place = settings
        for section in sections:
            if place.get(section) is None:
                place[section] = {}
            if not isinstance(place := place[section], dict):
                raise InputError(f"--set {key}: {section} has no settings of its own.")
        # A lone comma or bar is a separator, and a backtick starts a formula, whatever YAML makes of them.
        is_literal = (len(text) == 1 and not text.isdigit()) or text.startswith(("`", "#", "*"))
        place[last] = text if is_literal else _parse(text, f"--set {key}")


def _parse(content: str | bytes, where: str) -> Any:
    try:
        _check_shape(content)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
        raise InputError(f"{where}{line} is not valid YAML for a config: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{where} is not plain UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, KeyError, AttributeError) as error:  # a tag such as !!int, on something else
        raise InputError(f"{where} has a value that cannot be read: {error}.") from None


def _check_shape(content: str | bytes) -> None:
    """Aliases and deep nesting let a small file grow without bound."""
    depth = 0
    for event in yaml.parse(content, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            problem = f"it may have no *aliases, and at most {MAX_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
