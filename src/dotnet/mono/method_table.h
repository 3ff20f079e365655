// Methods by the id that enter and leave events carry.
#pragma once

#include <map>
#include <unordered_map>

#include "dotnet/nettrace/trace.h"
#include "profile/recording.h"

namespace hotprobe::dotnet::mono {

// Learns from the runtime provider, from its rundown and from kProfilerProvider, whichever a stream has.
class MethodTable {
 public:
  struct Method {
    std::string type;  // empty until it is named
    std::string name;
    uint64_t module = 0;
  };

  // Returns the id of the method that the event names, or else 0.
  uint64_t add(const nettrace::Event& event);

  // Null if it has no name.
  const Method* find(uint64_t id) const;
  std::string_view assembly_of(const Method& method) const;
  profile::Frame frame(uint64_t id) const;
  // 0 if no known method has code there.
  uint64_t owner_of(uint64_t address) const;

  // These two come from the rundown, so they are false and 0 without one.
  bool is_mono() const { return is_mono_; }
  int runtime_major() const { return runtime_major_; }

 private:
  struct Range {
    uint32_t size = 0;
    uint64_t method = 0;
  };

  uint64_t add_profiler_event(const nettrace::Event& event);
  uint64_t add_body(std::string_view payload);
  void add_module(uint64_t id, std::string_view path);
  void add_runtime_information(std::string_view payload);
  uint64_t name_method(uint64_t id, std::string type, std::string name);
  void place_method(uint64_t id, uint64_t module);
  bool reserve(size_t bytes);

  std::unordered_map<uint64_t, Method> methods_;
  std::unordered_map<uint64_t, std::string> assemblies_;  // by module
  std::map<uint64_t, Range> ranges_;                      // by start
  size_t bytes_ = 0;
  bool is_mono_ = false;
  int runtime_major_ = 0;
};

}  // namespace hotprobe::dotnet::mono
