#include "dotnet/nettrace/blocks.h"

namespace hotprobe::dotnet::nettrace {
namespace {

// The runtime writes a sequence point for every 10 MB of events, so real streams stay far below these.
constexpr size_t kMaxMetadataBytes = 16 << 20;
constexpr size_t kMaxAddresses = 8 << 20;
constexpr size_t kMaxStacks = 1 << 20;
constexpr size_t kMaxThreads = 1 << 20;
constexpr size_t kMaxLabelLists = 1 << 20;

constexpr uint16_t kCompressedBlock = 1;
constexpr uint32_t kSortedBit = 0x80000000;

// Which fields of a compressed record differ from the record before.
enum RecordFlag : uint8_t {
  kHasMetadataId = 0x01,
  kHasSequence = 0x02,
  kHasThread = 0x04,
  kHasStackId = 0x08,
  kHasActivity = 0x10,  // in version 6, a label list
  kHasRelatedActivity = 0x20,
  kIsSorted = 0x40,
  kHasPayloadSize = 0x80,
};

struct Record {
  Event event;
  uint32_t metadata_id = 0;
  uint32_t sequence = 0;
  uint32_t stack_id = 0;
  uint32_t labels_id = 0;
};

void read_compressed(ByteReader& reader, Record& record, bool v6) {
  Event& event = record.event;
  const auto flags = reader.read<uint8_t>();
  if ((flags & kHasMetadataId) != 0) record.metadata_id = reader.uleb128();
  if ((flags & kHasSequence) != 0) {
    record.sequence += reader.uleb128();
    event.capturing_thread = reader.uleb128();
    event.cpu = reader.uleb128();
  }
  if (v6 || record.metadata_id != 0) ++record.sequence;
  if ((flags & kHasThread) != 0) event.thread = reader.uleb128();
  if ((flags & kHasStackId) != 0) record.stack_id = reader.uleb128();
  event.ticks = static_cast<int64_t>(static_cast<uint64_t>(event.ticks) + reader.uleb128());
  if (v6) {
    if ((flags & kHasActivity) != 0) record.labels_id = reader.uleb128();
  } else {
    if ((flags & kHasActivity) != 0) event.activity = reader.read<Guid>();
    if ((flags & kHasRelatedActivity) != 0) event.related_activity = reader.read<Guid>();
  }
  event.sorted = (flags & kIsSorted) != 0;
  event.payload = reader.bytes((flags & kHasPayloadSize) != 0 ? reader.uleb128() : event.payload.size());
}

void read_plain(ByteReader& block, Record& record, bool v6) {
  Event& event = record.event;
  ByteReader reader(block.bytes(block.read<uint32_t>()));
  const auto id = reader.read<uint32_t>();
  record.metadata_id = id & ~kSortedBit;
  event.sorted = (id & kSortedBit) != 0;
  record.sequence = reader.read<uint32_t>();
  event.thread = reader.read<uint64_t>();
  event.capturing_thread = reader.read<uint64_t>();
  event.cpu = reader.read<uint32_t>();
  record.stack_id = reader.read<uint32_t>();
  event.ticks = reader.read<int64_t>();
  if (v6) {
    record.labels_id = reader.read<uint32_t>();
  } else {
    event.activity = reader.read<Guid>();
    event.related_activity = reader.read<Guid>();
  }
  event.payload = reader.bytes(reader.read<uint32_t>());
  if (!reader.ok()) block.invalidate();
  if (!v6 && !block.at_end()) block.skip(-block.offset() % 4);
}

// `visit` returns what is wrong with a record, or null.
template <typename Visit>
Result<> for_each_record(const Block& block, bool v6, Visit visit) {
  ByteReader reader(block.body);
  const auto header_size = reader.read<uint16_t>();
  const bool compressed = (reader.read<uint16_t>() & kCompressedBlock) != 0;
  reader.skip(uint64_t{header_size} - 4);
  if (!reader.ok()) return fail("bad block header at offset {}", block.offset);
  for (Record record; !reader.at_end();) {
    const uint64_t offset = block.offset + reader.offset();
    compressed ? read_compressed(reader, record, v6) : read_plain(reader, record, v6);
    if (const char* fault = reader.ok() ? visit(record) : "a record runs past its block")
      return fail("{} at offset {}", fault, offset);
  }
  return {};
}

// For rows that start with their size. `visit` is as above.
template <typename Size, typename Visit>
Result<> for_each_row(const Block& block, ByteReader& reader, Visit visit) {
  if (!reader.ok()) return fail("bad block header at offset {}", block.offset);
  while (!reader.at_end()) {
    const uint64_t offset = block.offset + reader.offset();
    const std::string_view row = reader.bytes(reader.read<Size>());
    if (const char* fault = reader.ok() ? visit(row) : "a record runs past its block")
      return fail("{} at offset {}", fault, offset);
  }
  return {};
}

// clear() would take time by the most that the table ever held.
template <typename Table>
void forget(Table& table) {
  table = Table();
}

}  // namespace

const char* BlockDecoder::define(std::optional<Metadata> metadata, size_t size) {
  metadata_bytes_ += sizeof(EventType) + size;
  if (metadata_bytes_ > kMaxMetadataBytes) return "too much event metadata";
  if (!metadata) return "bad event metadata";
  metadata->type.serial = ++last_serial_;
  types_[metadata->id] = std::move(metadata->type);
  return nullptr;
}

Result<> BlockDecoder::decode_metadata(const Block& block) {
  if (info_.version < 6) {
    return for_each_record(block, false, [this](const Record& record) {
      return define(parse_metadata(record.event.payload), record.event.payload.size());
    });
  }
  ByteReader reader(block.body);
  reader.skip(reader.read<uint16_t>());
  return for_each_row<uint16_t>(
      block, reader, [this](std::string_view row) { return define(parse_metadata_v6(row), row.size()); });
}

void BlockDecoder::read_addresses(ByteReader& reader) {
  const std::string_view bytes = reader.bytes(reader.read<uint32_t>());
  if (bytes.size() % info_.pointer_size != 0) return reader.invalidate();
  const size_t start = addresses_.size();
  addresses_.resize(start + bytes.size() / info_.pointer_size);
  if (info_.pointer_size == sizeof(uint64_t) && !bytes.empty()) {
    std::memcpy(&addresses_[start], bytes.data(), bytes.size());
    return;
  }
  ByteReader narrow(bytes);
  for (uint64_t& address : std::span(addresses_).subspan(start)) address = narrow.read<uint32_t>();
}

Result<> BlockDecoder::decode_stacks(const Block& block) {
  ByteReader reader(block.body);
  auto id = reader.read<uint32_t>();
  for (auto count = reader.read<uint32_t>(); count > 0 && reader.ok(); --count, ++id) {
    const auto start = static_cast<uint32_t>(addresses_.size());
    read_addresses(reader);
    if (++stack_count_ > kMaxStacks || addresses_.size() > kMaxAddresses)
      return fail("too many stacks without a sequence point at offset {}", block.offset);
    stacks_[id] = {start, static_cast<uint32_t>(addresses_.size() - start), stack_count_};
  }
  if (!reader.ok()) return fail("bad stack block at offset {}", block.offset);
  return {};
}

Result<> BlockDecoder::decode_events(const Block& block) {
  const bool v6 = info_.version >= 6;
  return for_each_record(block, v6, [this, v6](Record& record) -> const char* {
    Event& event = record.event;
    const auto type = types_.find(record.metadata_id);
    if (type == types_.end()) return "an event without metadata";
    event.type = &type->second;
    event.process = info_.pid;
    event.stack = {};
    event.stack_key = 0;
    if (record.stack_id != 0) {
      const auto place = stacks_.find(record.stack_id);
      if (place == stacks_.end()) return "an event with an unknown stack";
      event.stack = std::span(addresses_).subspan(place->second.start, place->second.size);
      event.stack_key = place->second.key;
    }
    if (last_sequence_.size() > kMaxThreads) return "too many threads";
    uint32_t& last = last_sequence_[event.capturing_thread];
    count_gap(last, record.sequence - 1, event.ticks);
    last = record.sequence;
    last_ticks_ = event.ticks;
    if (!v6) {
      handler_.on_event(event);
      return nullptr;
    }
    Event resolved = event;  // the next record builds on the indexes
    const char* fault = resolve_v6(resolved, record.labels_id);
    if (fault == nullptr) handler_.on_event(resolved);
    return fault;
  });
}

const char* BlockDecoder::resolve_v6(Event& event, uint32_t labels_id) {
  const auto thread = threads_.find(event.thread);
  if (thread == threads_.end()) return "an event of an unknown thread";
  event.thread = thread->second.os_id;
  event.process = thread->second.process.value_or(info_.pid);
  if (const auto writer = threads_.find(event.capturing_thread); writer != threads_.end())
    event.capturing_thread = writer->second.os_id;
  if (labels_id == 0) return nullptr;

  const auto labels = labels_.find(labels_id);
  if (labels == labels_.end()) return "an event with unknown labels";
  event.activity = labels->second.activity;
  event.related_activity = labels->second.related_activity;
  const TypeOverrides& overrides = labels->second.overrides;
  if (overrides == TypeOverrides{}) return nullptr;
  const auto [variant, is_new] = overridden_types_.try_emplace({event.type->serial, overrides}, *event.type);
  if (is_new) {
    metadata_bytes_ += footprint(*event.type);
    if (metadata_bytes_ > kMaxMetadataBytes) return "too much event metadata";
    overrides.apply(variant->second);
    variant->second.serial = ++last_serial_;
  }
  event.type = &variant->second;
  return nullptr;
}

Result<> BlockDecoder::decode_netperf_events(const Block& block) {
  ByteReader rows(block.body);
  return for_each_row<uint32_t>(block, rows, [this](std::string_view row) -> const char* {
    ByteReader reader(row);
    Event event{.process = info_.pid, .sorted = true};
    const auto metadata_id = reader.read<uint32_t>();
    event.thread = event.capturing_thread = reader.read<uint32_t>();
    event.ticks = reader.read<int64_t>();
    event.activity = reader.read<Guid>();
    event.related_activity = reader.read<Guid>();
    event.payload = reader.bytes(reader.read<uint32_t>());
    addresses_.clear();
    read_addresses(reader);
    if (!reader.ok()) return "a malformed event";
    if (metadata_id == 0) return define(parse_metadata(event.payload), event.payload.size());
    const auto type = types_.find(metadata_id);
    if (type == types_.end()) return "an event without metadata";
    event.type = &type->second;
    event.stack = addresses_;
    handler_.on_event(event);
    return nullptr;
  });
}

Result<> BlockDecoder::decode_sequence_point(const Block& block) {
  constexpr uint32_t kForgetThreads = 1;
  constexpr uint32_t kForgetMetadata = 2;
  const bool v6 = info_.version >= 6;
  ByteReader reader(block.body);
  const auto ticks = reader.read<int64_t>();
  const uint32_t flags = v6 ? reader.read<uint32_t>() : 0;
  for (auto count = reader.read<uint32_t>(); count > 0 && reader.ok(); --count) {
    const uint64_t thread = v6 ? reader.uleb128() : reader.read<uint64_t>();
    const uint32_t sequence = v6 ? reader.uleb128() : reader.read<uint32_t>();
    if (reader.ok()) check_sequence(thread, sequence, ticks);
    if (last_sequence_.size() > kMaxThreads) return fail("too many threads at offset {}", block.offset);
  }
  if (!reader.ok()) return fail("bad sequence point at offset {}", block.offset);
  forget(stacks_);
  forget(labels_);
  addresses_.clear();
  stack_count_ = 0;
  if ((flags & kForgetThreads) != 0) {
    forget(threads_);
    forget(last_sequence_);
  }
  if ((flags & kForgetMetadata) != 0) {
    forget(types_);
    forget(overridden_types_);
    metadata_bytes_ = 0;
  }
  handler_.on_sequence_point(ticks);
  return {};
}

Result<> BlockDecoder::decode_threads(const Block& block) {
  ByteReader reader(block.body);
  return for_each_row<uint16_t>(block, reader, [this](std::string_view bytes) -> const char* {
    std::string name;
    const auto row = parse_thread_row(bytes, name);
    if (!row) return "a malformed thread";
    if (threads_.size() >= kMaxThreads) return "too many threads";
    threads_[row->index] = *row;
    if (!name.empty()) handler_.on_thread_name(row->process.value_or(info_.pid), row->os_id, name);
    return nullptr;
  });
}

Result<> BlockDecoder::decode_removed_threads(const Block& block) {
  for (ByteReader reader(block.body); !reader.at_end();) {
    const uint64_t thread = reader.uleb128();
    const uint32_t sequence = reader.uleb128();
    if (!reader.ok()) return fail("bad list of removed threads at offset {}", block.offset);
    check_sequence(thread, sequence, last_ticks_);
    last_sequence_.erase(thread);
    threads_.erase(thread);
  }
  return {};
}

Result<> BlockDecoder::decode_labels(const Block& block) {
  ByteReader reader(block.body);
  auto id = reader.read<uint32_t>();
  if (id == 0) reader.invalidate();
  for (auto count = reader.read<uint32_t>(); count > 0 && reader.ok(); --count, ++id) {
    if (labels_.size() >= kMaxLabelLists)
      return fail("too many labels without a sequence point at offset {}", block.offset);
    labels_[id] = read_label_list(reader);
  }
  if (!reader.ok()) return fail("bad label block at offset {}", block.offset);
  return {};
}

// The number is only a lower bound of what the thread has written.
void BlockDecoder::check_sequence(uint64_t thread, uint32_t sequence, int64_t ticks) {
  uint32_t& last = last_sequence_[thread];
  count_gap(last, sequence, ticks);
  if (static_cast<int32_t>(sequence - last) > 0) last = sequence;
}

// Numbers wrap around. A step back is a new thread with a reused id, not a loss.
void BlockDecoder::count_gap(uint32_t last_seen, uint32_t last_written, int64_t ticks) {
  const auto gap = static_cast<int32_t>(last_written - last_seen);
  if (gap <= 0) return;
  lost_events_ += gap;
  handler_.on_loss(ticks, gap);
}

}  // namespace hotprobe::dotnet::nettrace
