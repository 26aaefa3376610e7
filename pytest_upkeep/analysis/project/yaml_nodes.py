"""Reading YAML as nodes, which have line numbers. Aliases are resolved, and no tag is constructed."""

from collections.abc import Iterator

lazy import yaml


def parse_yaml(text: str) -> yaml.Node | None:
    """Return the root node of `text`, or None if it is not one valid document."""
    try:
        root: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError, RecursionError:
        return None
    return root


def get_mapping(node: yaml.Node | None, *keys: str) -> dict[str, yaml.Node]:
    """Return the entries of the mapping at the path `keys` below `node`, or none if it is not a mapping."""
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    entries = {key.value: value for key, value in pairs if isinstance(key, yaml.ScalarNode)}
    return get_mapping(entries.get(keys[0]), *keys[1:]) if keys else entries


def get_sequence(node: yaml.Node | None) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else []


def get_scalar(node: yaml.Node | None) -> str:
    return node.value if isinstance(node, yaml.ScalarNode) else ""


def get_node_line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def iter_scalars(root: yaml.Node) -> Iterator[tuple[str, yaml.Node]]:
    """Yield each scalar value below `root` once, with its key, which is empty in a sequence."""
    pending, visited = [("", root)], set()
    while pending:
        key, node = pending.pop()
        if node not in visited:
            visited.add(node)
            pending += [*get_mapping(node).items(), *(("", item) for item in get_sequence(node))]
            if isinstance(node, yaml.ScalarNode):
                yield key, node
