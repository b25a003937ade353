"""The Merkle tree of RFC 6962, section 2.1: its root, and proofs of inclusion and consistency.

A tree is known by its peaks. The peak of a leaf is the root of the largest perfect subtree that ends with that leaf,
so one stored hash a leaf yields any root or proof in a logarithmic number of reads.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from hashlib import sha256

EMPTY_ROOT = sha256().digest()


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\x00" + data).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


@dataclass
class Frontier:
    """All that is needed to extend a tree: the roots of its perfect subtrees, the largest first."""

    size: int = 0
    peaks: list[bytes] = field(default_factory=list)

    def add(self, leaf: bytes) -> bytes:
        """Returns the new leaf's peak."""
        peak, carry = leaf, self.size
        while carry & 1:
            peak, carry = node_hash(self.peaks.pop(), peak), carry >> 1
        self.peaks.append(peak)
        self.size += 1
        return peak

    @property
    def root(self) -> bytes:
        return reduce(lambda right, left: node_hash(left, right), reversed(self.peaks)) if self.peaks else EMPTY_ROOT


@dataclass(frozen=True)
class Tree:
    """A stored tree, read through the leaf hash and the peak at each index."""

    leaf: Callable[[int], bytes]
    peak: Callable[[int], bytes]

    def root(self, size: int) -> bytes:
        return self._subtree(0, size) if size else EMPTY_ROOT

    def inclusion_proof(self, index: int, size: int) -> list[bytes]:
        return [self._subtree(*sibling) for sibling in _siblings(index, index + 1, size)]

    def consistency_proof(self, old_size: int, size: int) -> list[bytes]:
        if old_size == size:
            return []
        start = _last_peak_start(old_size)
        nodes = _siblings(start, old_size, size)
        return [self._subtree(*node) for node in ([(start, old_size), *nodes] if start else nodes)]

    def _subtree(self, start: int, end: int) -> bytes:
        if start == _last_peak_start(end):
            return self.peak(end - 1)
        if end - start == 1:
            return self.leaf(start)
        middle = _split(start, end)
        return node_hash(self._subtree(start, middle), self._subtree(middle, end))


def is_included(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> bool:
    if not 0 <= index < size or len(leaf) != len(EMPTY_ROOT):
        return False
    siblings = _siblings(index, index + 1, size)
    return len(proof) == len(siblings) and _climb(leaf, index, siblings, proof) == root


def is_consistent(old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    """Whether the tree only grew. Every tree extends the empty one, so that proves nothing and is refused."""
    if not 0 < old_size <= size:
        return False
    if old_size == size:
        return not proof and old_root == root
    start = _last_peak_start(old_size)
    siblings = _siblings(start, old_size, size)
    if len(proof) != len(siblings) + bool(start):
        return False
    shared, *path = proof if start else [old_root, *proof]
    older = [digest for (first, _), digest in zip(siblings, path, strict=True) if first < start]
    old_root_found = reduce(lambda right, left: node_hash(left, right), older, shared)
    return old_root_found == old_root and _climb(shared, start, siblings, path) == root


def _split(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def _last_peak_start(size: int) -> int:
    return size & (size - 1)


def _siblings(start: int, end: int, size: int) -> list[tuple[int, int]]:
    """The leaf ranges beside the path from the node over [start, end) up to the root."""
    low, high, siblings = 0, size, []
    while (low, high) != (start, end):
        middle = _split(low, high)
        siblings.append((middle, high) if start < middle else (low, middle))
        low, high = (low, middle) if start < middle else (middle, high)
    return siblings[::-1]


def _climb(node: bytes, start: int, siblings: Sequence[tuple[int, int]], path: Sequence[bytes]) -> bytes:
    for (first, _), digest in zip(siblings, path, strict=True):
        node = node_hash(digest, node) if first < start else node_hash(node, digest)
    return node
