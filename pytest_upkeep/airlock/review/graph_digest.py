"""Merkle digests over a directed graph that may have cycles, in linear time."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache

from ...host.paths import compute_digest


class GraphDigest[Node: Hashable]:
    def __init__(self, get_node_digest: Callable[[Node], str], get_edges: Callable[[Node], Sequence[Node]]) -> None:
        self._get_node_digest = get_node_digest
        self._get_edges = cache(get_edges)
        self._digests: dict[Node, str] = {}

    def get_digest(self, node: Node) -> str:
        """Return a digest that covers `node` and exactly the nodes that are reachable from it."""
        if node not in self._digests:
            self._visit_components(node)
        return self._digests[node]

    def _visit_components(self, start: Node) -> None:
        """Run Tarjan's algorithm without recursion. It completes each component after those that it reaches."""
        pending = [start]
        indexes, low_links = {start: 0}, {start: 0}
        stack = [(start, iter(self._get_edges(start)))]
        while stack:
            node, edges = stack[-1]
            for successor in edges:
                if successor in self._digests:
                    continue
                if successor not in indexes:
                    indexes[successor] = low_links[successor] = len(pending)
                    pending.append(successor)
                    stack.append((successor, iter(self._get_edges(successor))))
                    break
                low_links[node] = min(low_links[node], indexes[successor])
            else:
                stack.pop()
                if low_links[node] == indexes[node]:
                    self._hash_component(pending[indexes[node] :])
                    del pending[indexes[node] :]
                else:
                    parent = stack[-1][0]
                    low_links[parent] = min(low_links[parent], low_links[node])

    def _hash_component(self, members: Sequence[Node]) -> None:
        member_digests = {}
        for member in members:
            successors = (self._digests.get(node) or self._get_node_digest(node) for node in self._get_edges(member))
            member_digests[member] = compute_digest(self._get_node_digest(member), *successors)
        component_digest = compute_digest(*sorted(member_digests.values()))
        for member, member_digest in member_digests.items():
            self._digests[member] = compute_digest(component_digest, member_digest)
