// The runtime's method and module events. Their layouts are those of dotnet/runtime's ClrEtwAll.man.
#pragma once

#include "dotnet/code/code_map.h"
#include "dotnet/nettrace/trace.h"

namespace hotprobe::dotnet::events {

constexpr std::string_view kRuntimeProvider = "Microsoft-Windows-DotNETRuntime";
constexpr std::string_view kRundownProvider = "Microsoft-Windows-DotNETRuntimeRundown";

// What a session must ask the runtime provider for, to learn of all new code.
constexpr uint32_t kVerboseLevel = 5;
constexpr uint64_t kLoaderKeyword = 0x8;
constexpr uint64_t kJitKeyword = 0x10;
constexpr uint64_t kIlMapKeyword = 0x20000;
constexpr uint64_t kReadyToRunKeyword = 0x2000000000;

// Puts the events of one stream into a table, which several streams may share.
class CodeEvents {
 public:
  explicit CodeEvents(CodeMap& table) : table_(table) {}

  // Ignores events that are not about code. `time_ns` is on the clock that lookups will use.
  void add(const nettrace::Event& event, int64_t time_ns);

  bool rundown_complete() const { return rundown_complete_; }
  uint64_t malformed() const { return malformed_; }

 private:
  enum class Change : uint8_t { loaded, unloaded, listed };
  struct Body {
    uint64_t method_id = 0;
    uint64_t start = 0;
  };

  // Each returns false for a malformed payload.
  bool add_runtime_event(const nettrace::Event& event, int64_t time_ns);
  bool add_rundown_event(const nettrace::Event& event, int64_t time_ns);
  bool add_method(const nettrace::Event& event, int64_t time_ns, Change change);
  bool add_entry_point(std::string_view payload, int64_t time_ns);
  bool add_module(std::string_view payload, int64_t time_ns, Change change);
  bool add_il_map(const nettrace::Event& event, Change change);

  CodeMap& table_;
  // An IL map names a method but not which of its bodies. It follows its load event on the same thread, and
  // comes before its rundown event.
  std::unordered_map<uint64_t, Body> last_loaded_;  // by thread
  uint64_t listed_map_method_ = 0;
  std::vector<IlMapEntry> listed_map_;
  bool rundown_complete_ = false;
  uint64_t malformed_ = 0;
};

}  // namespace hotprobe::dotnet::events
