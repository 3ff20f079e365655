// The processes, mappings and symbols of a machine-wide trace, after microsoft/perfview's
// UniversalProviders.md.
#pragma once

#include <map>
#include <unordered_map>

#include "dotnet/nettrace/trace.h"
#include "profile/recording.h"

namespace hotprobe::dotnet::events {

// Where two share an address, the later one stays.
class NativeSymbols {
 public:
  // Ignores the events of other providers.
  void add(const nettrace::Event& event);

  std::optional<profile::Frame> frame_at(uint32_t process, uint64_t address) const;
  std::string_view name_of(uint32_t process) const;
  bool empty() const { return processes_.empty(); }

 private:
  struct Range {
    uint64_t last = 0;
    uint64_t file_offset = 0;  // of a mapping
    std::string name;
  };
  struct Process {
    std::string name;
    std::map<uint64_t, Range> mappings;  // by start
    std::map<uint64_t, Range> symbols;
  };

  std::unordered_map<uint32_t, Process> processes_;
  size_t bytes_ = 0;
};

}  // namespace hotprobe::dotnet::events
