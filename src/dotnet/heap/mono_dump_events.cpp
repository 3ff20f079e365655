// The heap events of Microsoft-DotNETRuntimeMonoProfiler. A vtable stands for a type.
#include "dotnet/heap/dump_reader.h"
#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::heap {
namespace {

enum MonoEventId : uint32_t {
  kClassLoaded = 16,
  kVtableLoaded = 19,
  kRootRangeAdded = 48,
  kRootRangeRemoved = 49,
  kMonoRoots = 50,
  kDumpStart = 51,
  kDumpStop = 52,
  kObject = 53,
  kVtableName = 63,
};

constexpr const char* kMalformedMonoEvent = "one of its events is malformed";

// By MonoGCRootSource.
RootKind mono_root_kind(uint8_t source) {
  switch (source) {
    case 1:
      return RootKind::local;
    case 2:
      return RootKind::finalizer;
    case 3:
      return RootKind::static_field;
    case 4:
      return RootKind::thread_static_field;
    case 6:
      return RootKind::strong_handle;
    case 15:
      return RootKind::dependent_handle;
    case 16:
      return RootKind::counted_handle;
    default:
      return RootKind::other;
  }
}

}  // namespace

void DumpReader::on_mono_event(const nettrace::Event& event) {
  ByteReader payload(event.payload);
  Dump* const dump =
      !dumps_.empty() && dumps_.back().from_mono && !dumps_.back().stopped ? &dumps_.back() : nullptr;
  switch (event.type->id) {
    case kClassLoaded: {
      const auto [id, module] = payload.read<std::array<uint64_t, 2>>();
      mono_classes_[id] = {nettrace::read_text(payload), module};
      return;
    }
    case kVtableLoaded: {
      const auto [vtable, id] = payload.read<std::array<uint64_t, 2>>();
      if (const auto known = mono_classes_.find(id); known != mono_classes_.end())
        names_.types[vtable] = known->second;
      return;
    }
    case kVtableName: {
      const auto [vtable, id, module] = payload.read<std::array<uint64_t, 3>>();
      names_.types[vtable] = {nettrace::read_text(payload), module};
      return;
    }
    case kRootRangeAdded:
      return add_mono_root_range(event);
    case kRootRangeRemoved:
      mono_root_ranges_.erase(read_pointer(payload));
      return;
    case kDumpStart:
      return begin_dump(event, true);
    case kDumpStop:
      if (dump) dump->last_ticks = event.ticks;
      if (dump) dump->stopped = true;
      return;
    case kObject:
      if (dump) add_mono_object(event, *dump);
      return;
    case kMonoRoots:
      if (dump && dump->walk) add_mono_roots(event, *dump);
      return;
    default:
      return;
  }
}

void DumpReader::add_mono_object(const nettrace::Event& event, Dump& dump) {
  ByteReader payload(event.payload);
  const uint64_t address = read_pointer(payload);
  const auto [vtable, size] = payload.read<std::array<uint64_t, 2>>();
  payload.skip(1);
  const auto references = payload.read<uint32_t>();
  if (!payload.ok() || references > payload.remaining() / (sizeof(uint32_t) + info_.pointer_size)) {
    dump.problem = kMalformedMonoEvent;
    return;
  }
  // The references of a large object come in several events, and only the first has its size.
  if (size > 0) count_object(dump, size);
  if (!dump.walk) return;
  if (size > 0) dump.walk->add_object(address, size, vtable, 0);
  dump.walk->give_last_object(references);
  for (uint32_t index = 0; index < references; ++index) {
    payload.skip(sizeof(uint32_t));
    dump.walk->add_reference(read_pointer(payload));
  }
}

void DumpReader::add_mono_root_range(const nettrace::Event& event) {
  ByteReader payload(event.payload);
  const uint64_t start = read_pointer(payload);
  RootRange range{.size = payload.read<uint64_t>()};
  range.root.kind = mono_root_kind(payload.read<uint8_t>());
  const auto key = payload.read<uint64_t>();
  if (range.root.kind == RootKind::static_field) range.root.type = key;
  if (payload.ok()) mono_root_ranges_[start] = std::move(range);
}

// A root's kind is known only if its range was added while the session ran.
void DumpReader::add_mono_roots(const nettrace::Event& event, Dump& dump) {
  ByteReader payload(event.payload);
  for (auto count = payload.read<uint32_t>(); count > 0 && payload.ok(); --count) {
    const uint64_t object = read_pointer(payload);
    const uint64_t slot = read_pointer(payload);
    Walk::Root root;
    if (auto range = mono_root_ranges_.upper_bound(slot); range != mono_root_ranges_.begin()) {
      --range;
      if (slot - range->first < range->second.size) root = range->second.root;
    }
    root.object = object;
    dump.walk->add_root(std::move(root));
  }
  if (!payload.ok()) dump.problem = kMalformedMonoEvent;
}

}  // namespace hotprobe::dotnet::heap
