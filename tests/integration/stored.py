"""Reads a profile's files as docs/format.md describes them."""

import collections
import struct

NOTICE, SAMPLER, CODE, STACK, SAMPLE = 0xC5, 0xCE, 0xCF, 0xD0, 0xD1
GAVE_WAY, TEXT, CODE_NAMES = 0xD3, 0xD5, 0xD6
END_REGION, REGION, COUNTED, COUNTS = 0x54, 0xCA, 0xD7, 0xD8
FOLLOW, PASS = 0x98, 0x99
EXPIRED, LEFT_OUT = 11, 12


def take_number(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def numbers(fields):
    at = 0
    while at < len(fields):
        value, at = take_number(fields, at)
        yield value


def text_after_number(fields):
    return fields[take_number(fields, take_number(fields, 0)[1])[1]:].decode()


def chunk_records(data, has_cycles):
    """An event's fields are its operands."""
    at = 0
    while at < len(data):
        tag = data[at]
        first, start = take_number(data, at + 1)
        if tag >= 0xC0:
            at = start + first
        else:
            at = start = take_number(data, start)[1] if has_cycles else start
            for _ in range(tag >> 6):
                at = take_number(data, at)[1]
        yield tag, data[start:at]


def chunks(path, of_threads=False):
    """The records of each chunk in stream 0, or in all the others."""
    data, offset = path.read_bytes(), 4096
    while offset + 80 <= len(data):
        magic, flags, size, length, stream = struct.unpack_from("<4sIIII", data, offset + 8)
        if magic == b"CHNK" and bool(stream) == of_threads:
            yield chunk_records(data[offset + 80:offset + 80 + length], flags & 1)
        offset += size if magic == b"CHNK" else 4096


def records(path, of_threads=False):
    """The tag and fields of each of those records."""
    for chunk in chunks(path, of_threads):
        yield from chunk


def has_expired(folder):
    (part,) = folder.glob("*.part")
    return any(tag == NOTICE and fields[0] == EXPIRED for tag, fields in records(part))


class Counts:
    """`by_region` has each event's count in the intervals that end a region."""

    def __init__(self, folder):
        (part,) = folder.glob("*.part")
        facts = list(records(part))
        self.roles = {text_after_number(f): f[0] for tag, f in facts if tag == COUNTED}
        self.left_out = [f[1] for tag, f in facts if tag == NOTICE and f[0] == LEFT_OUT]
        regions = {f[0]: text_after_number(f) for tag, f in facts if tag == REGION}
        self.by_region = collections.defaultdict(collections.Counter)
        counts = {}
        for tag, fields in records(part, of_threads=True):
            if tag == COUNTS:
                counts = {name: n - 1 for name, n in zip(self.roles, numbers(fields)) if n}
            elif tag == END_REGION:
                self.by_region[regions[fields[0]]].update(counts)
            if tag < 0xC0:
                counts = {}


class Samples:
    """`ms` is the CPU time under each chain of functions, innermost first."""

    def __init__(self, folder):
        (path,) = folder.glob("*.samples")
        found = collections.defaultdict(list)
        for tag, fields in records(path):
            is_text = tag == TEXT
            found[tag].append(
                fields[take_number(fields, 0)[1]:].decode() if is_text else list(numbers(fields))
            )
        self.by_timer, _, period_ns, *_ = found[SAMPLER][0]
        self.gave_way = bool(found[GAVE_WAY])
        texts = [None] + found[TEXT]
        names = {n[0]: tuple(texts[t] for t in n[4::3]) for n in found[CODE_NAMES]}
        chains = [()]
        for caller, code, *_ in found[STACK]:
            chains.append(names.get(code, ("?",)) + chains[caller])
        self.ms = collections.Counter()
        for *_, stack, weight_ns in found[SAMPLE]:
            self.ms[chains[stack]] += (weight_ns or period_ns) / 1e6

    def under(self, *outermost):
        """The time in chains that end in these functions."""
        return sum(ms for chain, ms in self.ms.items() if chain[-len(outermost):] == outermost)

    def within(self, function):
        return sum(ms for chain, ms in self.ms.items() if function in chain)
