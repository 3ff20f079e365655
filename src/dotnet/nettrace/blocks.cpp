#include "dotnet/nettrace/blocks.h"

#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::nettrace {
namespace {

// The runtime writes a sequence point for every 10 MB of events, so real streams stay far below these.
constexpr size_t kMostMetadataBytes = 16 << 20;
constexpr size_t kMostAddresses = 8 << 20;
constexpr size_t kMostStacks = 1 << 20;
constexpr size_t kMostThreads = 1 << 20;

constexpr uint16_t kCompressedBlock = 1;
constexpr uint32_t kSortedBit = 0x80000000;

// Which fields of a compressed record differ from the record before.
enum RecordFlag : uint8_t {
  kHasMetadataId = 0x01,
  kHasSequence = 0x02,
  kHasThread = 0x04,
  kHasStackId = 0x08,
  kHasActivity = 0x10,
  kHasRelatedActivity = 0x20,
  kIsSorted = 0x40,
  kHasPayloadSize = 0x80,
};

struct Record {
  Event event;
  uint32_t metadata_id = 0;
  uint32_t sequence = 0;
  uint32_t stack_id = 0;
};

void read_compressed(ByteReader& reader, Record& record) {
  Event& event = record.event;
  const auto flags = reader.read<uint8_t>();
  if ((flags & kHasMetadataId) != 0) record.metadata_id = reader.uleb128();
  if ((flags & kHasSequence) != 0) {
    record.sequence += reader.uleb128();
    event.capturing_thread = reader.uleb128();
    event.cpu = reader.uleb128();
  }
  if (record.metadata_id != 0) ++record.sequence;
  if ((flags & kHasThread) != 0) event.thread = reader.uleb128();
  if ((flags & kHasStackId) != 0) record.stack_id = reader.uleb128();
  event.ticks = static_cast<int64_t>(static_cast<uint64_t>(event.ticks) + reader.uleb128());
  if ((flags & kHasActivity) != 0) event.activity = reader.read<Guid>();
  if ((flags & kHasRelatedActivity) != 0) event.related_activity = reader.read<Guid>();
  event.sorted = (flags & kIsSorted) != 0;
  event.payload = reader.bytes((flags & kHasPayloadSize) != 0 ? reader.uleb128() : event.payload.size());
}

void read_plain(ByteReader& block, Record& record) {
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
  event.activity = reader.read<Guid>();
  event.related_activity = reader.read<Guid>();
  event.payload = reader.bytes(reader.read<uint32_t>());
  if (!reader.ok()) block.invalidate();
  if (!block.at_end()) block.skip(-block.offset() % 4);
}

// `visit` returns what is wrong with a record, or null.
template <typename Visit>
Result<> for_each_record(const Block& block, Visit visit) {
  ByteReader reader(block.body);
  const auto header_size = reader.read<uint16_t>();
  const bool compressed = (reader.read<uint16_t>() & kCompressedBlock) != 0;
  reader.skip(uint64_t{header_size} - 4);
  if (!reader.ok()) return fail("bad block header at offset {}", block.offset);
  for (Record record; !reader.at_end();) {
    const uint64_t offset = block.offset + reader.offset();
    compressed ? read_compressed(reader, record) : read_plain(reader, record);
    if (const char* fault = reader.ok() ? visit(record) : "a record runs past its block")
      return fail("{} at offset {}", fault, offset);
  }
  return {};
}

}  // namespace

Result<> BlockDecoder::decode_metadata(const Block& block) {
  return for_each_record(block, [this](const Record& record) -> const char* {
    metadata_bytes_ += sizeof(EventType) + record.event.payload.size();
    if (metadata_bytes_ > kMostMetadataBytes) return "too much event metadata";
    auto metadata = parse_metadata(record.event.payload);
    if (!metadata) return "bad event metadata";
    types_[metadata->id] = std::move(metadata->type);
    return nullptr;
  });
}

Result<> BlockDecoder::decode_stacks(const Block& block, uint32_t pointer_size) {
  ByteReader reader(block.body);
  auto id = reader.read<uint32_t>();
  for (auto count = reader.read<uint32_t>(); count > 0 && reader.ok(); --count, ++id) {
    ByteReader stack(reader.bytes(reader.read<uint32_t>()));
    if (stack.remaining() % pointer_size != 0) reader.invalidate();
    const auto size = static_cast<uint32_t>(stack.remaining() / pointer_size);
    if (stacks_.size() >= kMostStacks || addresses_.size() + size > kMostAddresses)
      return fail("too many stacks without a sequence point at offset {}", block.offset);
    stacks_[id] = {static_cast<uint32_t>(addresses_.size()), size};
    for (uint32_t i = 0; i < size; ++i)
      addresses_.push_back(pointer_size == 8 ? stack.read<uint64_t>() : stack.read<uint32_t>());
  }
  if (!reader.ok()) return fail("bad stack block at offset {}", block.offset);
  return {};
}

Result<> BlockDecoder::decode_events(const Block& block) {
  return for_each_record(block, [this](Record& record) -> const char* {
    Event& event = record.event;
    const auto type = types_.find(record.metadata_id);
    if (type == types_.end()) return "an event without metadata";
    event.type = &type->second;
    event.stack = {};
    if (record.stack_id != 0) {
      const auto place = stacks_.find(record.stack_id);
      if (place == stacks_.end()) return "an event with an unknown stack";
      event.stack = std::span(addresses_).subspan(place->second.start, place->second.size);
    }
    if (last_sequence_.size() > kMostThreads) return "too many threads";
    uint32_t& last = last_sequence_[event.capturing_thread];
    count_gap(last, record.sequence - 1, event.ticks);
    last = record.sequence;
    handler_.on_event(event);
    return nullptr;
  });
}

Result<> BlockDecoder::decode_sequence_point(const Block& block) {
  ByteReader reader(block.body);
  const auto ticks = reader.read<int64_t>();
  const auto count = reader.read<uint32_t>();
  if (!reader.ok() || count > reader.remaining() / 12)
    return fail("bad sequence point at offset {}", block.offset);
  for (uint32_t i = 0; i < count; ++i) {
    const auto thread = reader.read<uint64_t>();
    const auto sequence = reader.read<uint32_t>();
    uint32_t& last = last_sequence_[thread];
    count_gap(last, sequence, ticks);
    // The number is only a lower bound of what the thread has written.
    if (static_cast<int32_t>(sequence - last) > 0) last = sequence;
  }
  if (last_sequence_.size() > kMostThreads) return fail("too many threads at offset {}", block.offset);
  stacks_ = decltype(stacks_)();  // clear() would take time by the most that it ever held
  addresses_.clear();
  handler_.on_sequence_point(ticks);
  return {};
}

// Numbers wrap around. A step back is a new thread with a reused id, not a loss.
void BlockDecoder::count_gap(uint32_t last_seen, uint32_t last_written, int64_t ticks) {
  const auto gap = static_cast<int32_t>(last_written - last_seen);
  if (gap <= 0) return;
  lost_events_ += gap;
  handler_.on_loss(ticks, gap);
}

}  // namespace hotprobe::dotnet::nettrace
