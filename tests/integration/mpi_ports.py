"""The events that order a job's ranks, read from its parts and matched without parspan."""

import collections
import re

from random_mpi import START, advance, latest
from stored import END_REGION, NOTICE, numbers, records

SEND, ARRIVE, UNMATCHED, RECEIVED, DEPART = 0x5A, 0x5B, 0x5D, 0x90, 0x91
MESSAGES, MAX_RANKS = 16, 1 << 24


def gives_messages(part):
    return any(tag == NOTICE and fields[0] == MESSAGES for tag, fields in records(part))


def read_events(part, rank):
    """Each is a tag, a key and a number. A message's key is (sender, receiver, label)."""
    assert gives_messages(part)
    for tag, fields in records(part, of_threads=True):
        if tag in (SEND, ARRIVE, UNMATCHED, RECEIVED, DEPART, END_REGION):
            key, number, *_ = *numbers(fields), None
            label, peer = divmod(key, MAX_RANKS)
            channels = {SEND: (rank, peer, label), RECEIVED: (peer, rank, label)}
            yield tag, channels.get(tag, key), number


class Ports:
    def __init__(self, folder):
        parts = {int(re.search(r"rank-(\d+)", p.name)[1]): p for p in folder.glob("*.rank-*.part")}
        self.events = {rank: list(read_events(part, rank)) for rank, part in parts.items()}

    def having(self, wanted):
        return [(key, number) for events in self.events.values()
                for tag, key, number in events if tag == wanted]

    def count(self, tag):
        return collections.Counter(key for key, _ in self.having(tag))

    def marked_ranks(self):
        return {rank for rank, events in self.events.items() if UNMATCHED in (e[0] for e in events)}

    def history(self):
        """For ranks with one thread: random_mpi's clock at the end of each region."""
        history, given = {rank: [] for rank in self.events}, collections.defaultdict(list)
        walks = [self.walk(rank, given, history[rank]) for rank in self.events]
        for _ in range(sum(map(len, self.events.values()))):
            walks = [walk for walk in walks if next(walk, False)]
        assert not walks, "the ranks wait for each other"
        return history

    def walk(self, rank, given, history):
        """Yields while the rank waits for another."""
        clock, events = START, self.events[rank]
        for tag, key, number in events:
            if tag in (SEND, ARRIVE):
                given[key].append(clock)
            elif tag == END_REGION:
                history.append(clock[:-1])
                clock = advance(clock, rank)
            else:
                first = 0 if tag == DEPART else sum(
                    event[:2] == (tag, key) and event[2] < number for event in events)
                end = number if tag == DEPART else first + 1
                while len(given[key]) < end:
                    yield True
                clock = latest(clock, *given[key][first:end])
