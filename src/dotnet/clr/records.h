// Decodes the probe's records. The target can write anything into the ring, so nothing is taken on trust.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "arch/snapshot.h"
#include "wire/clr_protocol.h"

namespace hotprobe::dotnet::clr {

struct SampleRecord {
  wire::Sample sample;
  std::string stack_bytes;
  std::string objects;
  // It points into this record.
  arch::Snapshot snapshot() const;
};

struct NameRecord {
  wire::ThreadName event;
  std::string name;
};

struct MethodRecord {
  wire::Method method;
  std::string name;
  std::string type;
  std::string assembly;
  std::string module_path;
};

struct IlMapRecord {
  uint64_t method_start = 0;
  std::vector<wire::IlRange> ranges;
};

struct UnloadRecord {
  wire::CodeUnloaded code;
  std::string name;
};

using Record = std::variant<wire::Hello, SampleRecord, wire::WallTick, wire::ThreadStarted, wire::ThreadEnded,
                            NameRecord, wire::GcPause, MethodRecord, IlMapRecord, wire::CallCode,
                            UnloadRecord, wire::ModuleLoaded, wire::ModuleUnloaded, wire::Goodbye>;

// Nothing, if the probe cannot have written this.
std::optional<Record> decode_record(uint32_t type, std::string_view payload);

}  // namespace hotprobe::dotnet::clr
