// The heap events of the runtime provider. Their layouts are those of dotnet/runtime's ClrEtwAll.man.
#include "dotnet/heap/dump_reader.h"
#include "dotnet/names/type_spelling.h"
#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::heap {
namespace {

enum EventId : uint32_t {
  kCollectionStart = 1,
  kCollectionEnd = 2,
  kTypes = 15,
  kRoots = 16,
  kDependencies = 17,
  kObjects = 18,
  kReferences = 19,
  kStatics = 38,
};

constexpr uint32_t kOldestGeneration = 2;
constexpr uint32_t kBackgroundCollection = 1;
constexpr uint32_t kThreadStaticFlag = 1;
constexpr size_t kInstanceIdBytes = 2;
constexpr const char* kMalformed = "one of its events is malformed";

// None for a weak one, which keeps nothing alive.
std::optional<RootKind> root_kind(uint8_t kind, uint32_t flags) {
  constexpr uint32_t kPinning = 1;
  constexpr uint32_t kWeak = 2;
  constexpr uint32_t kCounted = 8;
  if (flags & kWeak) return std::nullopt;
  if (kind == 0) return RootKind::local;
  if (flags & kCounted) return RootKind::counted_handle;
  if (kind == 1) return RootKind::finalizer;
  if (kind == 2) return flags & kPinning ? RootKind::pinning_handle : RootKind::strong_handle;
  return RootKind::other;
}

}  // namespace

void DumpReader::on_runtime_event(const nettrace::Event& event) {
  switch (event.type->id) {
    case kCollectionStart:
    case kCollectionEnd:
      return add_collection(event);
    case kTypes:
      return add_types(event);
    case kRoots:
    case kDependencies:
    case kObjects:
    case kReferences:
      return add_bulk(event);
    case kStatics:
      return add_statics(event);
    default:
      return;
  }
}

void DumpReader::add_collection(const nettrace::Event& event) {
  ByteReader payload(event.payload);
  const auto number = payload.read<uint32_t>();
  if (payload.read<uint32_t>() < kOldestGeneration) return;
  if (event.type->id == kCollectionEnd) {
    collection_ends_[number] = event.ticks;
    return;
  }
  payload.skip(sizeof(uint32_t));
  if (payload.read<uint32_t>() != kBackgroundCollection) collection_starts_[event.ticks] = number;
}

void DumpReader::add_types(const nettrace::Event& event) {
  ByteReader payload(event.payload);
  auto count = payload.read<uint32_t>();
  payload.skip(kInstanceIdBytes);
  for (; count > 0; --count) {
    const auto id = payload.read<uint64_t>();
    const auto module = payload.read<uint64_t>();
    payload.skip(9);
    const std::string name = nettrace::read_text(payload);
    payload.skip(uint64_t{payload.read<uint32_t>()} * sizeof(uint64_t));
    if (!payload.ok()) return;
    // Without the keyword for names, a type is described with none.
    if (!name.empty()) names_.types[id] = {names::display_type_name(name), module};
  }
}

// One thread writes a whole walk, and nothing but its events marks where it begins.
DumpReader::Dump& DumpReader::runtime_dump(const nettrace::Event& event, bool starts_anew) {
  if (starts_anew || dumps_.empty() || dumps_.back().from_mono ||
      dumps_.back().thread != event.capturing_thread || interval_of(dumps_.back()).end_ticks < event.ticks)
    begin_dump(event, false);
  dumps_.back().last_ticks = event.ticks;
  return dumps_.back();
}

void DumpReader::add_bulk(const nettrace::Event& event) {
  ByteReader payload(event.payload);
  const auto index = payload.read<uint32_t>();
  auto count = payload.read<uint32_t>();
  payload.skip(kInstanceIdBytes);
  const uint32_t id = event.type->id;
  const size_t series = id - kRoots;
  Dump& dump = runtime_dump(event, index == 0 && !dumps_.empty() && dumps_.back().next_index[series] > 0);
  if (index != dump.next_index[series] && dump.problem.empty())
    dump.problem = "some of its events are missing";
  dump.next_index[series] = index + 1;
  Walk* const walk = dump.walk.get();
  if (!walk && id != kObjects) return;

  for (; count > 0; --count) {
    const uint64_t object = read_pointer(payload);
    if (!payload.ok()) break;
    if (id == kReferences) {
      payload.skip(sizeof(uint32_t));
      walk->add_reference(object);
    } else if (id == kObjects) {
      const auto [size, type, references] = payload.read<std::array<uint64_t, 3>>();
      count_object(dump, size);
      if (walk) walk->add_object(object, size, type, references);
    } else if (id == kRoots) {
      const auto kind = payload.read<uint8_t>();
      if (const auto strong = root_kind(kind, payload.read<uint32_t>())) walk->add_root({object, *strong});
      read_pointer(payload);
    } else {
      const uint64_t value = read_pointer(payload);
      read_pointer(payload);
      // MonoVM does not tell the key.
      if (value == object) walk->add_root({value, RootKind::dependent_handle});
      if (value != object) walk->add_dependency(object, value);
    }
  }
  if (!payload.ok()) dump.problem = kMalformed;
}

void DumpReader::add_statics(const nettrace::Event& event) {
  Dump& dump = runtime_dump(event, false);
  if (!dump.walk) return;
  ByteReader payload(event.payload);
  auto count = payload.read<uint32_t>();
  payload.skip(sizeof(uint64_t) + kInstanceIdBytes);
  for (; count > 0 && payload.ok(); --count) {
    const auto [slot, object, type] = payload.read<std::array<uint64_t, 3>>();
    const bool of_thread = payload.read<uint32_t>() & kThreadStaticFlag;
    dump.walk->add_root({object, of_thread ? RootKind::thread_static_field : RootKind::static_field, type,
                         nettrace::read_text(payload)});
  }
  if (!payload.ok()) dump.problem = kMalformed;
}

}  // namespace hotprobe::dotnet::heap
