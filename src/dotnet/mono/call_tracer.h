// Turns MonoVM's enter and leave events into calls.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>

#include "dotnet/mono/call_stack.h"
#include "dotnet/mono/method_table.h"
#include "dotnet/mono/unwind_style.h"

namespace hotprobe::dotnet::mono {

struct CallOptions {
  std::function<bool(const profile::Frame&)> selects;  // by default, all
  uint32_t max_depth = 1000;
  bool with_messages = true;  // of exceptions
  int runtime_major = 0;      // where the stream has no rundown to tell it
  profile::Process process;
};

class CallTracer {
 public:
  // The names and the sink must outlive it.
  CallTracer(CallOptions options, profile::CallNames& names, profile::CallSink& sink)
      : options_(std::move(options)), names_(names), sink_(sink) {}

  // Sees each event once before on_event() does: all of a file first, since its names come last. It also
  // takes the rundown of another session.
  void survey(const nettrace::Event& event);
  void on_start(const nettrace::TraceInfo& info);
  void on_event(const nettrace::Event& event, int64_t time_ns);
  // Unless the next event has these ticks, the loss may be any thread's.
  void on_loss(std::optional<int64_t> ticks, uint64_t events);
  // For a live stream: everything up to that time has come.
  void reach(int64_t time_ns);
  // Ends the calls that are still open, at the last event of any thread.
  void finish();

  const MethodTable& methods() const { return methods_; }
  bool saw_provider() const { return saw_provider_; }
  bool saw_calls() const { return saw_calls_; }
  // What the reader should know about the calls so far.
  std::vector<std::string> notes() const;

 private:
  CallStack& stack_of(uint64_t thread);
  const profile::Callee* callee_of(uint64_t method);
  void on_profiler_event(const nettrace::Event& event, int64_t time_ns);
  void on_method_event(EventId id, uint64_t method, CallStack& stack, int64_t time_ns);
  void on_throw(const nettrace::Event& event, std::string description, int64_t time_ns);
  void on_clause(const nettrace::Event& event, int64_t time_ns);
  void end_thread(uint64_t thread, int64_t time_ns);
  void apply_loss(const nettrace::Event* next, int64_t time_ns);
  bool names_handlers() const;

  CallOptions options_;
  profile::CallNames& names_;
  profile::CallSink& sink_;
  uint32_t pointer_size_ = 8;
  MethodTable methods_;
  UnwindStyleJudge judge_;
  boost::unordered_flat_map<uint64_t, const profile::Callee*> callees_;  // null if not selected
  std::unordered_map<uint64_t, std::string> thread_names_;
  std::map<uint64_t, CallStack> stacks_;
  CallStack* last_stack_ = nullptr;
  uint64_t last_thread_ = 0;
  int64_t latest_ns_ = 0;

  std::optional<int64_t> loss_ticks_;
  uint64_t lost_events_ = 0;  // not yet applied
  bool has_loss_ = false;

  CallGaps gaps_;
  bool saw_provider_ = false;
  bool saw_calls_ = false;
  bool saw_unnamed_ = false;
  bool saw_clause_ = false;
  bool threw_in_call_ = false;
};

}  // namespace hotprobe::dotnet::mono
