"""Writes src/arch/CPU/clr/MAJOR.inc: what a runtime's descriptor does not say of its structures.

Each offset is found in a running runtime, as the place that holds a fact which the workload has told."""

import contextlib
import json
import os
import struct
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rig import procfs, tools
from rig.workload import HostWorkload

LAYOUTS = tools.ROOT / "src/arch" / tools.CPU.replace("aarch64", "arm64") / "clr"
VERSIONS = ["6", "7", "8", "9", "10", "11"]
DAC_SLOTS = range(250)
FIRST_CALL_WITHIN = 40 if tools.CPU == "x86_64" else 64
OWNER_IS_OS_ID, OWNER_IS_THREAD, OWNER_IS_MANAGED_ID = range(3)


def words(count: int) -> range:
    return range(0, 8 * count, 8)


def signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def first(what: str, places: Iterable[Any], holds: Callable[[Any], object]) -> Any:
    for place in places:
        if holds(place):
            return place
    raise LookupError(f"nothing holds {what}")


class Runtime:
    def __init__(self, pid: int, memory: int) -> None:
        self.pid = pid
        self._memory = memory
        line = next(line for line in procfs.read(pid, "maps").splitlines() if "libcoreclr.so" in line)
        self.base = int(line.split("-")[0], 16)
        listing = subprocess.check_output(["nm", "-D", "--defined-only", line.split()[-1]], text=True)
        self.exports = {
            name.split("@")[0]: self.base + int(address, 16)
            for address, _, name in map(str.split, listing.splitlines())
        }
        self.descriptor: dict[str, Any] = {"types": {}, "globals": {}}
        if at := self.exports.get("DotNetRuntimeContractDescriptor"):
            self.descriptor = json.loads(self.read(self.word(at + 16), self.dword(at + 12)))
        self.dac_entry_bytes = 8 if self.word(self.exports["g_dacTable"]) - self.base in range(1 << 26) else 4

    def read(self, address: int, size: int) -> bytes:
        with contextlib.suppress(OSError, OverflowError):
            return os.pread(self._memory, size, address).ljust(size, b"\0")
        return bytes(size)

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def dword(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def has_text(self, address: int, text: str) -> bool:
        return self.read(address, len(text) + 1) == text.encode() + b"\0"

    def dac_address(self, slot: int) -> int:
        at = self.exports["g_dacTable"] + slot * self.dac_entry_bytes
        return self.word(at) if self.dac_entry_bytes == 8 else self.base + self.dword(at)

    def dac_variable(self, slot: int) -> int:
        return self.word(self.dac_address(slot))

    def branch_at(self, address: int) -> int:
        """Where the call or jump there leads; 0 if there is none."""
        return self._x86_branch_at(address) if tools.CPU == "x86_64" else self._arm_branch_at(address)

    def _arm_branch_at(self, address: int) -> int:
        """It may begin with instructions that put the target together."""
        if address % 4:
            return 0
        registers = [0] * 32
        for at in range(address, address + 24, 4):
            code = self.dword(at)
            target, source = code & 31, code >> 5 & 31
            if code & 0x7C000000 == 0x14000000:  # b, bl
                return at + 4 * signed(code, 26)
            if code & 0xFFDFFC1F == 0xD61F0000:  # br, blr
                return registers[source]
            if code & 0xDF800000 == 0xD2800000:  # movz, movk
                kept = registers[target] if code >> 29 & 1 else 0
                registers[target] = kept | (code >> 5 & 0xFFFF) << 16 * (code >> 21 & 3)
            elif code & 0x9F000000 == 0x10000000:  # adr
                registers[target] = at + 4 * signed(code >> 5, 19)
            elif code & 0xFF000000 == 0x58000000:  # ldr of a literal
                registers[target] = self.word(at + 4 * signed(code >> 5, 19))
            elif (
                code & 0xFFC00000 == 0xF9400000 or code & 0xFFFF8000 == 0xA9400000
            ):  # ldr, or ldp with no offset
                registers[target] = self.word(
                    registers[source] + (8 * (code >> 10 & 0xFFF) if code >> 28 & 1 else 0)
                )
            else:
                break
        return 0

    def _x86_branch_at(self, address: int) -> int:
        code = self.read(address, 12)
        if code[0] in b"\xe8\xe9":
            return address + 5 + int.from_bytes(code[1:5], "little", signed=True)
        if code[:2] in (b"\xff\x15", b"\xff\x25"):
            return self.word(address + 6 + int.from_bytes(code[2:6], "little", signed=True))
        return self.word(address + 2) if code[:2] + code[10:] == b"\x48\xb8\xff\xe0" else 0

    def behind_jumps(self, address: int) -> list[int]:
        target = self.branch_at(address)
        return [address, *self.behind_jumps(target)] if target else [address]

    def described(self, name: str) -> Any:
        """None if the descriptor lacks it."""
        type_name, _, field = name.partition(".")
        value = self.descriptor["types"].get(type_name, {}).get(field) if field else None
        return value[0] if isinstance(value, list) else value

    def described_variable(self, name: str) -> int | None:
        if name not in self.descriptor["globals"]:
            return None
        pointers = self.word(self.exports["DotNetRuntimeContractDescriptor"] + 32)
        return self.word(self.word(pointers + 8 * self.descriptor["globals"][name][0][0]))


class Finder:
    def __init__(self, runtime: Runtime, facts: dict[str, Any]) -> None:
        self.runtime = runtime
        self.facts = facts
        self.table: dict[str, int] = {}
        self.module = runtime.word(facts["type"] + 24)
        self.core_module = runtime.word(facts["core_type"] + 24)

    def offset(self, name: str, places: Iterable[int], holds: Callable[[int], object]) -> int:
        described = self.runtime.described(name)
        if described is not None:
            return int(first(name, [described], holds))
        self.table[name] = first(name, places, holds)
        return self.table[name]

    def variable(self, name: str, holds: Callable[[int], object]) -> int:
        described = self.runtime.described_variable(name)
        if described is not None:
            return int(first(name, [described], holds))
        self.table["Dac.EntryBytes"] = self.runtime.dac_entry_bytes
        slot = self.offset(f"Dac.{name}", DAC_SLOTS, lambda slot: holds(self.runtime.dac_variable(slot)))
        return self.runtime.dac_variable(slot)

    def find_types(self) -> None:
        word, dword, facts = self.runtime.word, self.runtime.dword, self.facts
        row = facts["type_token"] & 0xFFFFFF
        self.offset("MethodTable.RowShift", [8, 16], lambda shift: dword(facts["type"] + 8) >> shift == row)
        self.offset(
            "Module.SimpleName",
            words(100),
            lambda at: self.runtime.has_text(word(self.module + at), "Workloads"),
        )
        self.offset(
            "Module.TypeDefToMethodTableMap",
            words(200),
            lambda at: word(word(self.module + at + 8) + 8 * row) & ~7 == facts["type"],
        )
        self.table["MethodTable.CollectibleFlag"] = dword(facts["collectible_type"]) ^ dword(
            facts["lasting_type"]
        )

    def find_modules(self) -> None:
        word, dword = self.runtime.word, self.runtime.dword

        def leads_to(item: int, module: int) -> list[tuple[int, int]]:
            """Through an assembly, to which its module points back."""
            owners = {word(module + at) for at in words(120)}
            steps = [(-1, item), *((at, word(item + at)) for at in words(30))]
            return [
                (step, at)
                for step, assembly in steps
                if assembly in owners
                for at in words(30)
                if word(assembly + at) == module
            ]

        def ways(list_at: int) -> list[tuple[int, int]]:
            if not 2 <= dword(list_at) < 500 or dword(list_at + 16) != 5:
                return []
            to_ours = leads_to(word(list_at + 32), self.module)
            return [way for way in leads_to(word(list_at + 24), self.core_module) if way in to_ours]

        def is_domain(at: int) -> bool:
            list_at = next((at + offset for offset in words(450) if ways(at + offset)), None)
            if list_at is None or self.runtime.described_variable("AppDomain") is not None:
                return list_at is not None
            # Another variable's object can lie just before it.
            return not any(at < self.runtime.dac_variable(slot) <= list_at for slot in DAC_SLOTS)

        domain = self.variable("AppDomain", is_domain)
        listed = domain + self.offset("AppDomain.AssemblyList", words(450), lambda at: ways(domain + at))
        to_module = self.offset("Assembly.Module", words(30), lambda at: at in dict(ways(listed)).values())
        step = next(step for step, at in ways(listed) if at == to_module)
        if step >= 0:
            self.table["DomainAssembly.Assembly"] = step

    def find_methods(self) -> None:
        word, dword, facts = self.runtime.word, self.runtime.dword, self.facts
        method = facts["method"]
        chunk = method - 24 - 8 * self.runtime.read(method + 2, 1)[0]

        def row(bits: int) -> int:
            return (dword(chunk + 18) << bits | dword(method) % (1 << bits)) & 0xFFFFFF

        self.offset(
            "MethodDesc.RowBits", [12, 13, 14], lambda bits: row(bits) == facts["method_token"] & 0xFFFFFF
        )
        self.offset(
            "DynamicMethodDesc.MethodName",
            words(10),
            lambda at: self.runtime.has_text(word(facts["dynamic_method"] + at), "KnownDynamic"),
        )

    def find_precompiled_code(self) -> None:
        word, dword = self.runtime.word, self.runtime.dword

        def is_header(address: int) -> bool:
            return self.runtime.has_text(address, "RTR")

        def is_info(address: int) -> bool:
            return any(is_header(word(address + at)) for at in words(6))

        module = self.core_module
        info = word(
            module + self.offset("Module.ReadyToRunInfo", words(200), lambda at: is_info(word(module + at)))
        )
        header = word(
            info
            + self.offset("ReadyToRunInfo.ReadyToRunHeader", words(6), lambda at: is_header(word(info + at)))
        )
        self.offset("ReadyToRunInfo.CompositeInfo", words(20), lambda at: word(info + at) == info)
        sections = struct.iter_unpack("III", self.runtime.read(header + 16, 12 * dword(header + 12)))
        functions = next(address for kind, address, _ in sections if kind == 102)
        at = self.offset(
            "ReadyToRunInfo.RuntimeFunctions",
            words(20),
            lambda at: self.runtime.read(word(info + at) - functions, 2) == b"MZ",
        )
        image = word(info + at) - functions

        def maps_entry_points(at: int) -> bool:
            buckets = word(info + at + 16)
            keys = [word(buckets + 64 * (1 + bucket)) for bucket in range(min(word(buckets), 100))]
            return (
                20
                < len([key for key in keys if key - image in range(1 << 26)])
                == len([k for k in keys if k > 1])
            )

        self.offset("ReadyToRunInfo.EntryPointToMethodDescMap", words(100), maps_entry_points)

    def find_threads(self) -> None:
        word, dword, facts = self.runtime.word, self.runtime.dword, self.facts
        thread = facts["thread"]
        os_id = self.offset("Thread.OSId", words(300), lambda at: word(thread + at) == facts["os_id"])
        self.offset("Thread.Id", range(16, 64, 4), lambda at: dword(thread + at) == facts["managed_id"])
        self.offset(
            "Thread.ExposedObject", words(300), lambda at: word(word(thread + at)) == facts["thread_object"]
        )

        def listed(link: int, next_at: int, target: int) -> Iterator[int]:
            for _ in range(50):
                yield link - target
                link = word(link - target + next_at)

        def ways(link: int) -> list[tuple[int, int]]:
            targets = [at for at in words(40) if link > at and word(link - at + os_id) == self.runtime.pid]
            return [
                (at, to)
                for to in targets
                for at in ([to] if to else words(40))
                if thread in listed(link, at, to)
            ]

        def is_store(store: int) -> bool:
            return store != 0 and any(ways(word(store + at)) for at in words(30))

        store = self.variable("ThreadStore", is_store)
        link = word(
            store + self.offset("ThreadStore.FirstThreadLink", words(30), lambda at: ways(word(store + at)))
        )
        next_at = self.offset("Thread.LinkNext", words(40), lambda at: at in dict(ways(link)))
        self.table["Thread.LinkTarget"] = dict(ways(link))[next_at]

    def find_locks(self) -> None:
        word, dword, facts = self.runtime.word, self.runtime.dword, self.facts
        index = dword(facts["contended"] - 4) & 0x3FFFFFF
        table = self.variable("SyncTableEntries", lambda at: word(at + 16 * index + 8) == facts["contended"])
        block = word(table + 16 * index)
        owners = {OWNER_IS_OS_ID: facts["os_id"], OWNER_IS_MANAGED_ID: facts["managed_id"]}
        if facts["lock_owner"]:
            self.offset("Lock.OwnerKind", owners, lambda kind: owners[kind] == facts["lock_owner"])
        if self.runtime.described("SyncBlock.Lock") is not None:
            return
        owners = {OWNER_IS_OS_ID: facts["os_id"], OWNER_IS_THREAD: facts["thread"]}
        kind = self.offset(
            "SyncBlock.OwnerKind", owners, lambda kind: owners[kind] in map(word, range(block, block + 24, 8))
        )
        self.offset("SyncBlock.Owner", words(3), lambda at: word(block + at) == owners[kind])
        # The owner's managed id may be as small as the index.
        self.offset("SyncBlock.Index", range(20, 40, 4), lambda at: dword(block + at) & 0x3FFFFFF == index)

    def find_heap(self) -> None:
        objects = [self.facts[name] for name in ("contended", "large", "thread_object")]
        if self.runtime.described_variable("GCLowestAddress") is not None:
            return

        def spans_heap(slot: int) -> bool:
            low, high = self.runtime.dac_variable(slot), self.runtime.dac_variable(slot + 1)
            return (
                low % 4096 == 0
                and high % 4096 == 0
                and 0 < low < min(objects) < max(objects) < high < 1 << 48
            )

        self.table["Dac.EntryBytes"] = self.runtime.dac_entry_bytes
        self.table["Dac.GCHighestAddress"] = self.offset("Dac.GCLowestAddress", DAC_SLOTS, spans_heap) + 1

    def find_helpers(self) -> None:
        """Each is a slot of the DAC table, times 65,536, and an offset in the array that this leads to."""
        runtime = self.runtime
        if runtime.described_variable("AuxiliarySymbolCount") is not None:
            return
        arrays = {slot: runtime.dac_address(slot) for slot in DAC_SLOTS if runtime.dac_address(slot)}
        # An array may follow another, so the nearest start counts.
        places = {
            runtime.word(start + at): slot << 16 | at
            for at in words(250)[::-1]
            for slot, start in arrays.items()
        }
        for name, entry in self.facts["callers"].items():
            code = runtime.behind_jumps(entry)[-1]
            branches = filter(None, map(runtime.branch_at, range(code, code + FIRST_CALL_WITHIN)))
            known = [places[to] for branch in branches for to in runtime.behind_jumps(branch) if to in places]
            # No helper comes first in an array, so a match there is some plain variable.
            if known and known[0] & 0xFFFF:
                self.table[f"Helper.{name}"] = known[0]


def generate(version: str) -> str:
    with HostWorkload(runtime=version) as target, open(f"/proc/{target.pid}/mem", "rb") as memory:
        facts = target.ask("known-facts")
        finder = Finder(Runtime(target.pid, memory.fileno()), facts)
        for name in vars(Finder):
            if name.startswith("find_"):
                getattr(finder, name)()
    lines = [f'{{"{name}", {value}}},\n' for name, value in sorted(finder.table.items())]
    return "".join(["// Generated by tests/rig/clr_layout.py.\n", *lines])


if __name__ == "__main__":
    for version in sys.argv[1:] or VERSIONS:
        (LAYOUTS / f"{version}.inc").write_text(generate(version))
