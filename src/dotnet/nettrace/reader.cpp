#include "dotnet/nettrace/reader.h"

#include <algorithm>
#include <ctime>

#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::dotnet::nettrace {
namespace {

constexpr std::string_view kMagic = "Nettrace";
constexpr std::string_view kFileHeader{"Nettrace\x14\0\0\0!FastSerialization.1", 32};
constexpr std::string_view kObjectStart = "\x05\x05\x01";
constexpr char kObjectEnd = 6;
constexpr char kStreamEnd = 1;
constexpr uint32_t kTraceVersion = 4;
constexpr uint32_t kBlockVersion = 2;
constexpr uint32_t kTraceSize = 48;
constexpr uint32_t kLongestTypeName = 64;
constexpr uint32_t kLargestBlock = 16 << 20;  // the runtime's are about 100 KB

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

}  // namespace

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
  if (state_ == State::finished) return fail("data after the end of the trace at offset {}", offset_);
  if (state_ == State::blocks && bytes.front() == kStreamEnd) {
    state_ = State::finished;
    return 1;
  }
  return read_object(bytes);
}

Result<size_t> Reader::read_file_header(std::string_view bytes) {
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size()))) return fail("no nettrace header at offset 0");
  if (bytes.size() < kFileHeader.size()) return 0;
  if (ByteReader reader(bytes.substr(kMagic.size())); reader.read<uint32_t>() == 0)
    return fail("unsupported nettrace version {} at offset 12", reader.read<uint32_t>());
  if (!bytes.starts_with(kFileHeader)) return fail("bad nettrace header at offset {}", kMagic.size());
  state_ = State::trace_object;
  return kFileHeader.size();
}

Result<size_t> Reader::read_object(std::string_view bytes) {
  if (!kObjectStart.starts_with(bytes.substr(0, kObjectStart.size())))
    return fail("no block starts at offset {}", offset_);
  ByteReader reader(bytes);
  reader.skip(kObjectStart.size() + sizeof(uint32_t));
  const auto oldest_reader = reader.read<uint32_t>();
  const auto name_size = reader.read<uint32_t>();
  if (name_size > kLongestTypeName) return fail("bad block type at offset {}", offset_);
  const std::string_view type = reader.bytes(name_size);
  const auto type_end = reader.read<char>();

  const bool is_trace = state_ == State::trace_object;
  const uint32_t size = is_trace ? kTraceSize : reader.read<uint32_t>();
  if (!reader.ok()) return 0;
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
  info_.pid = reader.read<uint32_t>();
  info_.cpu_count = reader.read<uint32_t>();
  info_.sampling_interval_ns = reader.read<uint32_t>();
  if (info_.ticks_per_second <= 0 || (info_.pointer_size != 4 && info_.pointer_size != 8))
    return fail("bad clock rate or pointer size at offset {}", block.offset);
  state_ = State::blocks;
  handler_.on_start(info_);
  return {};
}

Result<> Reader::decode_block(std::string_view type, const Block& block) {
  if (type == "EventBlock") return blocks_.decode_events(block);
  if (type == "StackBlock") return blocks_.decode_stacks(block, info_.pointer_size);
  if (type == "MetadataBlock") return blocks_.decode_metadata(block);
  if (type == "SPBlock") return blocks_.decode_sequence_point(block);
  return fail("unknown block type '{}' at offset {}", printable(type), offset_);
}

}  // namespace hotprobe::dotnet::nettrace
