"""Reads a profile's files as docs/format.md describes them."""

import collections
import struct

NOTICE, SAMPLER, CODE, STACK, SAMPLE = 0xC5, 0xCE, 0xCF, 0xD0, 0xD1
GAVE_WAY, TEXT, CODE_NAMES = 0xD3, 0xD5, 0xD6
EXPIRED = 11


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


def records(path):
    """The tag and fields of each record in stream 0."""
    data, offset = path.read_bytes(), 4096
    while offset + 80 <= len(data):
        magic, _, size, length, stream = struct.unpack_from("<4sIIII", data, offset + 8)
        at = offset + 80
        while magic == b"CHNK" and stream == 0 and at < offset + 80 + length:
            count, start = take_number(data, at + 1)
            yield data[at], data[start:start + count]
            at = start + count
        offset += size if magic == b"CHNK" else 4096


def has_expired(folder):
    (part,) = folder.glob("*.part")
    return any(tag == NOTICE and fields[0] == EXPIRED for tag, fields in records(part))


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
        self.by_timer, _, period_ns = found[SAMPLER][0]
        self.gave_way = bool(found[GAVE_WAY])
        texts = [None] + found[TEXT]
        names = {n[0]: tuple(texts[t] for t in n[4::3]) for n in found[CODE_NAMES]}
        chains = [()]
        for caller, code in found[STACK]:
            chains.append(names.get(code, ("?",)) + chains[caller])
        self.ms = collections.Counter()
        for *_, stack, weight_ns in found[SAMPLE]:
            self.ms[chains[stack]] += (weight_ns or period_ns) / 1e6

    def under(self, *outermost):
        """The time in chains that end in these functions."""
        return sum(ms for chain, ms in self.ms.items() if chain[-len(outermost):] == outermost)

    def within(self, function):
        return sum(ms for chain, ms in self.ms.items() if function in chain)
