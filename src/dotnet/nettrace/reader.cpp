#include "dotnet/nettrace/reader.h"

#include <algorithm>
#include <ctime>

#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::dotnet::nettrace {
namespace {

constexpr std::string_view kMagic = "Nettrace";
constexpr std::string_view kFileHeader{"Nettrace\x14\0\0\0!FastSerialization.1", 32};
constexpr std::string_view kNetperfHeader = kFileHeader.substr(kMagic.size());
constexpr std::string_view kObjectStart = "\x05\x05\x01";
constexpr std::string_view kNetperfObjectStart = "\x04\x04\x01";
constexpr char kObjectEnd = 6;
constexpr char kStreamEnd = 1;
constexpr uint32_t kNetperfVersion = 3;
constexpr uint32_t kTraceVersion = 4;
constexpr uint32_t kLatestVersion = 6;
constexpr uint32_t kBlockVersion = 2;
constexpr uint32_t kTraceSize = 48;
constexpr uint32_t kLongestTypeName = 64;
constexpr uint32_t kLargestBlock = 16 << 20;  // the runtime's are about 100 KB

enum BlockKind : uint8_t {
  kEnd,
  kTrace,
  kEvents,
  kMetadata,
  kSequencePoint,
  kStacks,
  kThreads,
  kRemovedThreads,
  kLabels
};

int64_t read_utc_time(ByteReader& reader) {
  const auto [year, month, weekday, day, hour, minute, second, millisecond] =
      reader.read<std::array<uint16_t, 8>>();
  std::tm parts{.tm_sec = second,
                .tm_min = minute,
                .tm_hour = hour,
                .tm_mday = day,
                .tm_mon = month - 1,
                .tm_year = year - 1900};
  constexpr int64_t kLatestSecond = int64_t{1} << 32;
  return std::clamp<int64_t>(timegm(&parts), 0, kLatestSecond) * kSecond + millisecond * kMillisecond;
}

void read_trace_keys(ByteReader& reader, TraceInfo& info) {
  for (auto count = reader.read<uint32_t>(); count > 0 && reader.ok(); --count) {
    const std::string_view key = read_counted(reader);
    const uint32_t value = parse_number<uint32_t>(read_counted(reader)).value_or(0);
    if (key == "ProcessId") info.pid = value;
    if (key == "HardwareThreadCount") info.cpu_count = value;
    if (key == "ExpectedCPUSamplingRate") info.sampling_interval_ns = value;
  }
}

}  // namespace

bool starts_like_trace(std::string_view bytes) {
  // A folded stack may begin with the same word, but holds no zero byte.
  if (bytes.starts_with(kMagic)) return bytes.size() < 10 || bytes.substr(0, 12).contains('\0');
  return bytes.starts_with(kNetperfHeader.substr(0, 9));
}

Result<> Reader::push(std::string_view bytes) {
  if (error_) return Failure(*error_);
  const bool buffered = !pending_.empty();
  if (buffered) bytes = pending_.append(bytes);
  while (!bytes.empty()) {
    const Result<size_t> used = read_next(bytes);
    if (!used) return Failure(error_.emplace(used.error()));
    if (*used == 0) break;
    bytes.remove_prefix(*used);
    offset_ += *used;
  }
  if (buffered) {
    pending_.erase(0, pending_.size() - bytes.size());
  } else {
    pending_ = bytes;
  }
  return {};
}

Result<size_t> Reader::read_next(std::string_view bytes) {
  if (state_ == State::file_header) return read_file_header(bytes);
  if (info_.version == kLatestVersion) return state_ == State::finished ? bytes.size() : read_block_v6(bytes);
  if (state_ == State::finished) return fail("data after the end of the trace at offset {}", offset_);
  if (state_ == State::blocks && bytes.front() == kStreamEnd) {
    state_ = State::finished;
    return 1;
  }
  return read_object(bytes);
}

Result<> Reader::check_end() const {
  if (state_ == State::finished) return {};
  if (state_ != State::blocks)
    return fail("the trace is cut short at offset {}, inside its header", offset_ + pending_.size());
  constexpr std::string_view kNextBlock{"\x06\x05\x05\x01\x02\0\0\0\x02\0\0\0", 12};
  if (info_.version == kTraceVersion && pending_.contains(kNextBlock))
    return fail("a block claims more bytes than the file has at offset {}", offset_);
  return {};
}

Result<size_t> Reader::read_file_header(std::string_view bytes) {
  const auto may_be = [&](std::string_view header) {
    return header.starts_with(bytes.substr(0, header.size()));
  };
  const auto accept = [&](uint32_t version, size_t size) -> size_t {
    if (bytes.size() < size) return 0;
    info_.version = version;
    state_ = State::trace_object;
    return size;
  };
  if (may_be(kNetperfHeader)) return accept(kNetperfVersion, kNetperfHeader.size());
  if (may_be(kFileHeader)) return accept(kTraceVersion, kFileHeader.size());
  if (!may_be(kMagic)) return fail("no nettrace header at offset 0");
  ByteReader reader(bytes.substr(kMagic.size()));
  const auto [reserved, major, minor] = reader.read<std::array<uint32_t, 3>>();
  if (!reader.ok()) return 0;
  if (reserved != 0) return fail("bad nettrace header at offset {}", kMagic.size());
  if (major != kLatestVersion)
    return fail("unsupported nettrace version {} at offset 12; the latest known is 6", major);
  return accept(major, kMagic.size() + reader.offset());
}

Result<size_t> Reader::read_block_v6(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto header = reader.read<uint32_t>();
  const Block block{reader.bytes(header & 0xFFFFFF), offset_ + sizeof header};
  if (!reader.ok()) return 0;
  const uint8_t kind = header >> 24;
  if ((kind == kTrace) != (state_ == State::trace_object))
    return fail("bad block type at offset {}", offset_);
  HP_CHECK(decode_block_v6(kind, block));
  return reader.offset();
}

Result<> Reader::decode_block_v6(uint8_t kind, const Block& block) {
  switch (kind) {
    case kEnd:
      state_ = State::finished;
      return {};
    case kTrace:
      return decode_trace(block);
    case kEvents:
      return blocks_.decode_events(block);
    case kMetadata:
      return blocks_.decode_metadata(block);
    case kSequencePoint:
      return blocks_.decode_sequence_point(block);
    case kStacks:
      return blocks_.decode_stacks(block);
    case kThreads:
      return blocks_.decode_threads(block);
    case kRemovedThreads:
      return blocks_.decode_removed_threads(block);
    case kLabels:
      return blocks_.decode_labels(block);
    default:
      return {};  // a minor version may add kinds
  }
}

Result<size_t> Reader::read_object(std::string_view bytes) {
  const std::string_view start = info_.version == kNetperfVersion ? kNetperfObjectStart : kObjectStart;
  if (!start.starts_with(bytes.substr(0, start.size()))) return fail("no block starts at offset {}", offset_);
  ByteReader reader(bytes);
  reader.skip(start.size());
  const auto version = reader.read<uint32_t>();
  const auto oldest_reader = reader.read<uint32_t>();
  const auto name_size = reader.read<uint32_t>();
  if (name_size > kLongestTypeName) return fail("bad block type at offset {}", offset_);
  const std::string_view type = reader.bytes(name_size);
  const auto type_end = reader.read<char>();

  const bool is_trace = state_ == State::trace_object;
  const uint32_t size = is_trace ? kTraceSize : reader.read<uint32_t>();
  if (!reader.ok()) return 0;
  if (is_trace && version < kNetperfVersion)
    return fail("unsupported netperf version {} at offset {}; the oldest known is 3", version, offset_);
  if (type_end != kObjectEnd || is_trace != (type == "Trace"))
    return fail("bad block type at offset {}", offset_);
  if (oldest_reader > (is_trace ? kTraceVersion : kBlockVersion))
    return fail("unsupported version {} of {} at offset {}", oldest_reader, printable(type), offset_);
  if (size > kLargestBlock) return fail("a block claims {} at offset {}", format_bytes(size), offset_);

  if (!is_trace) reader.skip(-(offset_ + reader.offset()) % 4);
  const uint64_t body_offset = offset_ + reader.offset();
  const Block block{reader.bytes(size), body_offset};
  const auto end = reader.read<char>();
  if (!reader.ok()) return 0;
  if (end != kObjectEnd) return fail("a block does not end at offset {}", body_offset + size);
  HP_CHECK(is_trace ? decode_trace(block) : decode_block(type, block));
  return reader.offset();
}

Result<> Reader::decode_trace(const Block& block) {
  ByteReader reader(block.body);
  info_.start_unix_ns = read_utc_time(reader);
  info_.start_ticks = reader.read<int64_t>();
  info_.ticks_per_second = reader.read<int64_t>();
  info_.pointer_size = reader.read<uint32_t>();
  if (info_.version == kLatestVersion) {
    read_trace_keys(reader, info_);
  } else {
    info_.pid = reader.read<uint32_t>();
    info_.cpu_count = reader.read<uint32_t>();
    info_.sampling_interval_ns = reader.read<uint32_t>();
  }
  if (!reader.ok()) return fail("bad description of the trace at offset {}", block.offset);
  if (info_.ticks_per_second <= 0 || (info_.pointer_size != 4 && info_.pointer_size != 8))
    return fail("bad clock rate or pointer size at offset {}", block.offset);
  state_ = State::blocks;
  handler_.on_start(info_);
  return {};
}

Result<> Reader::decode_block(std::string_view type, const Block& block) {
  if (type == "EventBlock")
    return info_.version == kNetperfVersion ? blocks_.decode_netperf_events(block)
                                            : blocks_.decode_events(block);
  if (type == "StackBlock") return blocks_.decode_stacks(block);
  if (type == "MetadataBlock") return blocks_.decode_metadata(block);
  if (type == "SPBlock") return blocks_.decode_sequence_point(block);
  return fail("unknown block type '{}' at offset {}", printable(type), offset_);
}

}  // namespace hotprobe::dotnet::nettrace
