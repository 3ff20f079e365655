// The first reading of a file. Its names come last, so they must be known before samples can be streamed.
#pragma once

#include "dotnet/events/code_events.h"
#include "dotnet/events/extension.h"
#include "dotnet/events/native_symbols.h"

namespace hotprobe::dotnet::events {

// The runtime keeps this many frames from the leaf.
constexpr size_t kMaxRuntimeFrames = 100;

bool may_be_cut(const nettrace::Event& event);

// The event's time, within limits that keep all arithmetic on it safe.
int64_t event_time_ns(const nettrace::TraceInfo& info, int64_t start_ns, int64_t ticks);

class Survey : public nettrace::Handler {
 public:
  Survey(CodeMap& code, std::span<Extension* const> extensions)
      : code_events_(code), extensions_(extensions) {}

  void on_start(const nettrace::TraceInfo& trace) override;
  void on_event(const nettrace::Event& event) override;

  // Whether the table's code is that of this process alone.
  bool code_belongs_to(uint32_t pid) const { return !mixed_code_ && code_process_.value_or(pid) == pid; }
  // On Linux, CoreCLR says of nearly every sample that it is outside managed code, even of a thread that
  // spins.
  bool states_are_wrong() const { return on_linux_ && !process.labels.contains("vm"); }
  bool rundown_complete() const { return code_events_.rundown_complete(); }

  nettrace::TraceInfo info;
  profile::Process process;
  NativeSymbols symbols;
  int64_t end_ns = 0;  // the rundown aside
  bool has_stacks = false;
  bool has_cut_stacks = false;
  bool has_runtime_samples = false;
  bool has_rundown = false;

 private:
  void read_runtime_information(std::string_view payload);

  CodeEvents code_events_;
  std::span<Extension* const> extensions_;
  std::optional<uint32_t> code_process_;
  bool on_linux_ = false;
  bool mixed_code_ = false;
};

}  // namespace hotprobe::dotnet::events
