#include "perf/record.h"

#include "base/bytes.h"

namespace hotprobe::perf {
namespace {

constexpr size_t kTrailerBytes = 24;  // pid and tid, time, id

void read_sample(ByteReader& reader, size_t register_count, uint64_t sample_type, Record& record) {
  record.kind = Record::Kind::sample;
  record.pid = reader.read<uint32_t>();
  record.tid = reader.read<uint32_t>();
  record.time_ns = reader.read<int64_t>();
  if ((sample_type & PERF_SAMPLE_ADDR) != 0) record.address = reader.read<uint64_t>();
  record.event_id = reader.read<uint64_t>();
  if ((sample_type & PERF_SAMPLE_PERIOD) != 0) record.period_ns = reader.read<int64_t>();

  bool in_kernel = false;
  for (auto count = reader.read<uint64_t>(); count > 0 && reader.ok(); --count) {
    const auto address = reader.read<uint64_t>();
    if (address >= PERF_CONTEXT_MAX) {
      in_kernel = address == PERF_CONTEXT_KERNEL;
    } else if (in_kernel) {
      record.kernel_stack.push_back(address);
    }
  }
  if (reader.read<uint64_t>() != PERF_SAMPLE_REGS_ABI_NONE) {
    record.registers.resize(register_count);
    for (uint64_t& value : record.registers) value = reader.read<uint64_t>();
  }
  // The kernel reserves all that was asked for, and then says how much of it there was to copy.
  if (const auto reserved = reader.read<uint64_t>(); reserved > 0) {
    const std::string_view stack = reader.bytes(reserved);
    record.user_stack = stack.substr(0, reader.read<uint64_t>());
  }
}

void read_task(ByteReader& reader, Record::Kind kind, Record& record) {
  record.kind = kind;
  record.pid = reader.read<uint32_t>();
  reader.skip(sizeof(uint32_t));
  record.tid = reader.read<uint32_t>();
  record.parent_tid = reader.read<uint32_t>();
}

}  // namespace

uint32_t pid_of_sample(std::string_view bytes) {
  ByteReader reader(bytes);
  return reader.read<perf_event_header>().type == PERF_RECORD_SAMPLE ? reader.read<uint32_t>() : 0;
}

std::optional<Record> parse_record(std::string_view bytes, size_t register_count, uint64_t sample_type) {
  ByteReader reader(bytes);
  const auto header = reader.read<perf_event_header>();
  if (header.size != bytes.size()) return std::nullopt;
  Record record;
  switch (header.type) {
    case PERF_RECORD_SAMPLE:
      read_sample(reader, register_count, sample_type, record);
      break;
    case PERF_RECORD_FORK:
      read_task(reader, Record::Kind::thread_start, record);
      break;
    case PERF_RECORD_EXIT:
      read_task(reader, Record::Kind::thread_end, record);
      break;
    case PERF_RECORD_COMM:
      record.kind =
          (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0 ? Record::Kind::exec : Record::Kind::rename;
      record.pid = reader.read<uint32_t>();
      record.tid = reader.read<uint32_t>();
      record.name = reader.c_string();
      break;
    case PERF_RECORD_LOST:
      record.kind = Record::Kind::lost;
      reader.skip(sizeof(uint64_t));
      record.lost = reader.read<uint64_t>();
      break;
    case PERF_RECORD_THROTTLE:
      record.kind = Record::Kind::throttled;
      break;
    default:
      break;
  }
  if (header.type != PERF_RECORD_SAMPLE) {
    reader.skip(reader.remaining() - kTrailerBytes + 2 * sizeof(uint32_t));
    record.time_ns = reader.read<int64_t>();
  }
  return reader.ok() ? std::optional(std::move(record)) : std::nullopt;
}

}  // namespace hotprobe::perf
