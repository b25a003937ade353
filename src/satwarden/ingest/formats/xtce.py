"""Packet definitions from an XTCE file.

space_packet_parser decodes the values and chooses the containers. Its own loader refuses a whole file for one array,
reads only the top space system and ignores where entries are placed, so the containers are assembled here.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lxml import etree
from space_packet_parser.exceptions import CalibrationError
from space_packet_parser.xtce import comparisons
from space_packet_parser.xtce.containers import SequenceContainer
from space_packet_parser.xtce.definitions import TAG_NAME_TO_PARAMETER_TYPE_OBJECT, XtcePacketDefinition

from satwarden.errors import InputError
from satwarden.ingest.files import File
from satwarden.ingest.options import CHANNELS, NESTING, XTCE_BYTES

PRIMARY_HEADER_BITS = 48
_SEVERITIES = ("Critical", "Severe", "Distress", "Warning", "Watch")  # the first that is given is the hard limit
_MISTAKES = (KeyError, ValueError, TypeError, AttributeError, NotImplementedError)


class Undecodable(Exception):
    """Decoding reached an entry that is not supported. What came before it is good."""

    def __init__(self, entry: str, packet: Any) -> None:
        self.entry, self.packet = entry, packet


@dataclass
class Field:
    name: str
    type: Any
    description: str
    limits: tuple[float | None, float | None]
    in_primary_header: bool = False

    @property
    def unit(self) -> str | None:
        return " ".join(self.type.unit) if isinstance(self.type.unit, tuple) else self.type.unit

    def parse(self, packet: Any) -> None:
        self.in_primary_header = packet._parsing_pos < PRIMARY_HEADER_BITS
        try:
            packet[self.name] = self.type.parse_value(packet)
        except CalibrationError:
            packet[self.name] = float("nan")  # outside the calibration's range


@dataclass
class _Entries:
    """A container's entries, each with its offset in bits from the one before or from the container's start."""

    placed: list[tuple[Any, int, bool]] = field(default_factory=list)
    unsupported: str | None = None

    def parse(self, packet: Any, start: int = 0) -> None:
        for entry, offset, from_start in self.placed:
            packet._parsing_pos = (start if from_start else packet._parsing_pos) + offset
            if isinstance(entry, _Entries):
                entry.parse(packet, packet._parsing_pos)
            else:
                entry.parse(packet)
        if self.unsupported:
            raise Undecodable(self.unsupported, packet)


class _States(dict[Any, str]):
    def __missing__(self, code: Any) -> str:
        return str(code)


class Definitions:
    def __init__(self, file: File) -> None:
        self.name = file.name
        self.fields: dict[str, Field] = {}
        self._named: dict[tuple[str, str], list[Any]] = defaultdict(list)
        self._entries: dict[Any, _Entries] = {}
        document = _document(file)
        for group in document.iterfind(".//TelemetryMetaData/*"):
            for element in group.iterfind("*[@name]"):
                self._named[group.tag, element.get("name")].append(element)
        try:
            self._assemble(document.findall(".//TelemetryMetaData/ContainerSet/SequenceContainer"))
        except _MISTAKES as error:
            raise InputError(f"{file.name}: the XTCE holds a mistake ({error}). Correct it.") from None
        if not self.roots:
            raise InputError(f"{file.name}: defines no telemetry container. Give --xtce the packets' XTCE file.")

    def _assemble(self, elements: list[Any]) -> None:
        containers = {element: self._container(element) for element in elements}
        for element, container in containers.items():
            if (base := element.find("BaseContainer")) is not None:
                containers[self._find("ContainerSet", base, "containerRef")].inheritors.append(container.name)
        inner = {
            self._find("ContainerSet", entry, "containerRef")
            for element in elements
            for entry in element.iterfind("EntryList/ContainerRefEntry")
        }
        self.roots = [
            container.name
            for element, container in containers.items()
            if element.find("BaseContainer") is None and (container.inheritors or element not in inner)
        ]
        self.parser = XtcePacketDefinition(containers.values())

    def _container(self, element: Any) -> SequenceContainer:
        criteria = element.find("BaseContainer/RestrictionCriteria")
        for reference in [] if criteria is None else criteria.iterfind(".//*[@parameterRef]"):
            reference.set("parameterRef", self._field_name(reference))
        tests = element.xpath("BaseContainer/RestrictionCriteria//*[self::Comparison or self::BooleanExpression]")
        return SequenceContainer(
            self._unique_name(element),
            [self._entries_of(element, depth=0)],
            restriction_criteria=[getattr(comparisons, test.tag).from_xml(test) for test in tests],
            abstract=element.get("abstract", "").lower() == "true",
        )

    def _entries_of(self, container: Any, depth: int) -> _Entries:
        NESTING.check(depth, self.name)
        if container not in self._entries:
            entries = _Entries()
            for entry in container.iterfind("EntryList/*"):
                try:
                    entries.placed.append((self._entry(entry, depth), *_placement(entry)))
                except NotImplementedError:
                    entries.unsupported = entry.get("parameterRef") or entry.get("containerRef") or entry.tag
                    break
            self._entries[container] = entries
        return self._entries[container]

    def _entry(self, entry: Any, depth: int) -> _Entries:
        if entry.find("IncludeCondition") is not None or entry.find("RepeatEntry") is not None:
            raise NotImplementedError
        if entry.tag == "ContainerRefEntry":
            return self._entries_of(self._find("ContainerSet", entry, "containerRef"), depth + 1)
        if entry.tag not in ("ParameterRefEntry", "ArrayParameterRefEntry"):
            raise NotImplementedError
        parameter = self._find("ParameterSet", entry, "parameterRef")
        kind = self._find("ParameterTypeSet", parameter, "parameterTypeRef")
        description = f"{parameter.get('shortDescription', '')} {parameter.findtext('LongDescription', '')}"
        return _Entries([(part, 0, False) for part in self._fields(self._unique_name(parameter), kind, description, 0)])

    def _fields(self, name: str, kind: Any, description: str, depth: int) -> Iterator[Field]:
        """An array or an aggregate is its scalars, one after another."""
        NESTING.check(depth, self.name)
        if kind.tag == "ArrayParameterType":
            item = self._find("ParameterTypeSet", kind, "arrayTypeRef")
            for index in range(_array_length(kind)):
                yield from self._fields(f"{name}[{index}]", item, description, depth + 1)
        elif kind.tag == "AggregateParameterType":
            for member in kind.iterfind("MemberList/Member"):
                part = self._find("ParameterTypeSet", member, "typeRef")
                yield from self._fields(f"{name}.{member.get('name')}", part, description, depth + 1)
        else:
            if name not in self.fields:
                self.fields[name] = Field(name, _scalar_type(kind), description, _limits(kind))
                CHANNELS.check(len(self.fields) // 10, self.name)  # a file holds only some of a mission's packets
            yield self.fields[name]

    def _find(self, group: str, referrer: Any, attribute: str) -> Any:
        """Among namesakes, the one in the space system that the path names, or else nearest to the referrer."""
        *path, name = referrer.get(attribute, "").split("/")
        if not (found := self._named.get((group, name))):
            raise InputError(f"{self.name}, line {referrer.sourceline}: {name!r} is not defined. Correct the XTCE.")
        systems = [*path[-1:], *(system.get("name") for system in referrer.iterancestors("SpaceSystem"))]
        return min(found, key=lambda element: [*systems, _system(element)].index(_system(element)))

    def _unique_name(self, element: Any) -> str:
        namesakes = self._named[element.getparent().tag, element.get("name")]
        return element.get("name") if len(namesakes) == 1 else f"{_system(element)}/{element.get('name')}"

    def _field_name(self, reference: Any) -> str:
        *path, name = reference.get("parameterRef").split("/")
        if ("ParameterSet", name) in self._named and not (path and ("ParameterSet", path[-1]) in self._named):
            return self._unique_name(self._find("ParameterSet", reference, "parameterRef"))
        return f"{path[-1]}.{name}" if path and ("ParameterSet", path[-1]) in self._named else name


def _document(file: File) -> Any:
    XTCE_BYTES.check(file.path.stat().st_size, file.name)
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(file.path.read_bytes(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{file.name}, line {error.lineno}: not valid XML ({error.msg}). Correct it.") from None
    for element in root.iter(etree.Element):
        element.tag = etree.QName(element).localname
    return root


def _system(element: Any) -> str:
    return next(element.iterancestors("SpaceSystem")).get("name")


def _placement(entry: Any) -> tuple[int, bool]:
    if (location := entry.find("LocationInContainerInBits")) is None:
        return 0, False
    offset, reference = location.findtext("FixedValue"), location.get("referenceLocation", "previousEntry")
    if offset is None or reference not in ("previousEntry", "containerStart"):
        raise NotImplementedError
    return int(offset), reference == "containerStart"


def _array_length(kind: Any) -> int:
    length = 1
    for dimension in kind.findall("DimensionList/Dimension") or [kind]:
        if (last := dimension.findtext("EndingIndex/FixedValue")) is None:
            raise NotImplementedError
        length *= int(last) - int(dimension.findtext("StartingIndex/FixedValue", "0")) + 1
    return length


def _scalar_type(kind: Any) -> Any:
    try:
        scalar = TAG_NAME_TO_PARAMETER_TYPE_OBJECT[kind.tag].from_xml(kind)
    except _MISTAKES as error:
        raise NotImplementedError from error
    if hasattr(scalar, "enumeration"):
        scalar.enumeration = _States(scalar.enumeration)
    return scalar


def _limits(kind: Any) -> tuple[float | None, float | None]:
    ranges = (kind.find(f"DefaultAlarm/StaticAlarmRanges/{severity}Range") for severity in _SEVERITIES)
    allowed = next((found for found in ranges if found is not None), None)
    if allowed is None or allowed.getparent().get("rangeForm") == "inside":
        return None, None
    low, high = (allowed.get(f"{side}Inclusive", allowed.get(f"{side}Exclusive")) for side in ("min", "max"))
    return None if low is None else float(low), None if high is None else float(high)
