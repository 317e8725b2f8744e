"""Files in the shape of perf.data, made from a seed, with the records that `send` knows."""

import random
import struct

IP, TID, TIME, READ, CALLCHAIN, CPU, PERIOD, RAW, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 4, 5, 7, 8, 10, 16))
COMMON = IDENTIFIER | IP | TID | TIME | CPU | PERIOD
EVENTS = {10: COMMON | CALLCHAIN, 11: COMMON | RAW, 12: COMMON | READ | CALLCHAIN}  # by id
KERNEL = 2**64 - 128


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *(value % 2**64 for value in values))


def record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IHH", kind, 1, 8 + len(body)) + body


def attr(sample_type: int) -> bytes:
    return words(1 | 128 << 32, 0, 999, sample_type, 0, 1 << 18).ljust(128, b"\0")


def sample(chance: random.Random, time: int) -> bytes:
    event, thread = chance.choice([10] * 12 + [11, 12]), chance.choice([7, 7, 7, 90])
    depth = chance.choice([0, 1, 3, 3, 3, 3, 8] * 40 + [300])
    frames = [KERNEL, *(0xffffffff81000000 + 0x910 * chance.randrange(9) for _ in range(depth))]
    body = words(event, frames[min(1, depth)], thread << 32 | thread, time, 0, 1000000)
    if event == 11:
        return record(9, body + words(20, chance.getrandbits(12), 5))
    return record(9, body + words(*[time // 3] * (event == 12), len(frames), *frames))


def other_record(chance: random.Random, time: int) -> bytes:
    trailer = words(7 << 32 | 7, time, 0, 10)
    name = b"/usr/lib/lib%03d.so" % chance.randrange(999) + bytes(6)
    trace = chance.randbytes(chance.choice([0, 8, 64, 1000]))
    return chance.choice([
        record(10, words(7, chance.getrandbits(35) << 12, 4096, 0, 8, 99, 0, 5) + name + trailer),
        record(3, words(7) + b"worker\0\0" + trailer),
        record(7, words(90, 90, time) + trailer),
        record(68, b""),
        record(71, words(len(trace), 0, 0, 0, 0)) + trace,
        record(chance.randrange(22, 128), chance.randbytes(chance.randrange(40))),
    ])


def capture(seed: int, records: int, pipe: bool = False) -> bytes:
    chance, time, data = random.Random(seed), 10**12, bytearray()
    for _ in range(records):
        time += chance.choice([10**6] * 300 + [2 * 10**6] * 20 + [3456789] * 20 + [-5, 2**40])
        data += (sample if chance.random() < 0.93 else other_record)(
            chance, time + chance.randrange(2000))
    if pipe:
        return b"PERFILE2" + words(16) + b"".join(
            record(64, attr(kind) + words(event)) for event, kind in EVENTS.items()) + data
    attrs = b"".join(attr(kind) + words(104 + 8 * at, 8) for at, kind in enumerate(EVENTS.values()))
    header = b"PERFILE2" + words(104, 144, 128, len(attrs), 128 + len(attrs), len(data))
    return header.ljust(104, b"\0") + words(*EVENTS) + attrs + data + b"features " * 9


def mutilate(file: bytes, chance: random.Random) -> bytes:
    """Overwrites some words, those of the header above all, and may cut the end off."""
    result = bytearray(file)
    for _ in range(chance.randrange(1, 12)):
        at = chance.randrange(1, chance.choice([9, 70, len(file) // 8])) * 8
        result[at:at + 8] = words(chance.choice([0, -1, 8, chance.getrandbits(64),
                                                 chance.getrandbits(9)]))
    return bytes(result[:chance.choice([len(result), chance.randrange(len(result))])])
