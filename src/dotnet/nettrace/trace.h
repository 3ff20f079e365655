// What a nettrace stream holds, whatever its version.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hotprobe::dotnet::nettrace {

struct TraceInfo {
  uint32_t version = 4;       // of the format: 3 is netperf, and 4 stands for 5 too
  int64_t start_unix_ns = 0;  // precise to a millisecond
  int64_t start_ticks = 0;
  int64_t ticks_per_second = 1;
  uint32_t pointer_size = 8;
  uint32_t pid = 0;
  uint32_t cpu_count = 0;
  uint32_t sampling_interval_ns = 0;

  // Limited to some decades either way, so that adding it to a time cannot overflow.
  int64_t ns_since_start(int64_t ticks) const;
};

// The values are those of the format, which may hold others too.
enum class FieldType : uint32_t {
  none = 0,
  structure = 1,
  boolean = 3,
  utf16_unit = 4,
  int8 = 5,
  uint8 = 6,
  int16 = 7,
  uint16 = 8,
  int32 = 9,
  uint32 = 10,
  int64 = 11,
  uint64 = 12,
  float32 = 13,
  float64 = 14,
  date = 16,
  guid = 17,
  string = 18,
  array = 19,
  varint = 20,
  varuint = 21,
  fixed_array = 22,
  utf8_unit = 23,
  relative_array = 24,
  located_array = 25,
  boolean8 = 26,
  // Ours, for what the format spells in two ways or not at all.
  calendar_date = 0x100,  // the `date` of version 6
  counted_utf8,           // the `string` of the Universal providers
  address32,
  address64,
};

struct Field {
  std::string name;
  FieldType type = FieldType::none;
  FieldType element_type = FieldType::none;  // of an array
  std::vector<Field> members;  // of a structure or an array's structures; or an array's inner array
  uint16_t length = 0;         // of a fixed array
};

// The runtime's own events have no name and no fields: provider, id and version identify them.
struct EventType {
  std::string provider;
  uint32_t id = 0;
  std::string name;
  uint64_t keywords = 0;
  uint32_t version = 0;
  uint32_t level = 0;
  uint8_t opcode = 0;
  std::vector<Field> fields;
  uint64_t serial = 0;  // differs for each description in a stream, so it can key a cache
};

using Guid = std::array<uint8_t, 16>;

// `type`, `stack` and `payload` are valid only while the handler runs.
struct Event {
  const EventType* type = nullptr;
  int64_t ticks = 0;
  uint64_t thread = 0;            // that the event is about
  uint64_t capturing_thread = 0;  // that wrote it; only its own events are in time order
  uint32_t process = 0;           // of `thread`; only version 6 holds more than one
  uint32_t cpu = 0;
  bool sorted = false;  // no older event follows
  Guid activity{};
  Guid related_activity{};
  std::span<const uint64_t> stack;  // leaf first
  // Small, and equal for equal stacks until the next sequence point. 0 says nothing.
  uint32_t stack_key = 0;
  std::string_view payload;
};

class Handler {
 public:
  virtual ~Handler() = default;
  virtual void on_start(const TraceInfo& /*info*/) {}
  virtual void on_event(const Event& event) = 0;
  // Version 6 only.
  virtual void on_thread_name(uint32_t /*process*/, uint64_t /*thread*/, std::string_view /*name*/) {}
  // No event older than `ticks` follows.
  virtual void on_sequence_point(int64_t /*ticks*/) {}
  // The runtime dropped events at some time before `ticks`.
  virtual void on_loss(int64_t /*ticks*/, uint64_t /*count*/) {}
};

}  // namespace hotprobe::dotnet::nettrace
