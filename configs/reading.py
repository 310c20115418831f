"""YAML text to plain data, without YAML's surprises."""

from typing import Any, ClassVar

import yaml

from resight.common.errors import ResightError

MAX_BYTES = 1_000_000
MAX_DEPTH = 16
MAX_VALUES = 100_000  # counted with aliases written out

_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to read: `no`, `010` and `12:30` stay as typed."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [rule for rule in rules if rule[0] in _KEPT_TAGS]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_yaml(text: bytes | str, origin: str) -> Any:
    """Parse `text`, naming `origin` in any error."""
    if len(text) > MAX_BYTES:
        raise ResightError(f"{origin}: a config may have at most {MAX_BYTES:,} bytes")
    try:
        loader = _TextLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _check(root, origin)
        return loader.construct_document(root)
    except RecursionError:
        raise _too_deep(origin) from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ResightError(f"{origin}{line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise ResightError(f"{origin}: not readable as text; save it as UTF-8") from None


def _check(root: yaml.Node, origin: str) -> None:
    """Refuse duplicate keys, of which PyYAML keeps the last, and input past the limits."""
    pending = [(root, 1)]
    for _ in range(MAX_VALUES):
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise _too_deep(origin)
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, depth + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                where = f"{origin}, line {key.start_mark.line + 1}"
                if not isinstance(key, yaml.ScalarNode):
                    raise ResightError(f"{where}: a key must be plain text")
                if key.value in seen:
                    raise ResightError(f"{where}: key {key.value!r} is given twice; keep one")
                seen.add(key.value)
                pending.append((value, depth + 1))
        if not pending:
            return
    raise ResightError(f"{origin}: a config may have at most {MAX_VALUES:,} values")


def _too_deep(origin: str) -> ResightError:
    return ResightError(f"{origin}: a config may nest at most {MAX_DEPTH} deep")
