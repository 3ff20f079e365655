// The one data model. Sources fill it; analysis, formats and the command line read it.
// Times are Unix nanoseconds, and all text is valid UTF-8 but otherwise foreign.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotprobe::profile {

// Indexes into the tables of one Recording.
using FrameId = uint32_t;
using StackId = uint32_t;
using ThreadIndex = uint32_t;
using LabelSetId = uint32_t;
using ContextId = uint32_t;

constexpr StackId kEmptyStack = 0;
constexpr LabelSetId kNoLabels = 0;
constexpr ContextId kNoContext = 0;
constexpr ThreadIndex kNoThread = UINT32_MAX;

using Labels = std::map<std::string, std::string>;

// The values of these enums are stored in files: add, never renumber.
// Weights are nanoseconds for cpu, wall and lock, bytes for alloc, and a count for exception.
enum class Event : uint8_t { cpu, wall, alloc, lock, exception };
enum class ThreadState : uint8_t {
  unknown,
  running,   // on a core; where a source cannot tell, also waiting for one
  waiting,   // asleep
  runnable,  // waiting for a core, or held back by a CPU quota
};
enum class FrameKind : uint8_t {
  unknown,    // code that nothing could name
  managed,    // a .NET method
  dynamic,    // a .NET method made at run time, without metadata
  stub,       // glue code that the runtime generates
  native,     // a function with a symbol
  stripped,   // a function known only by its library and offset
  kernel,     // a function of the kernel
  script,     // a PHP function
  synthetic,  // a marker such as [truncated]
};
enum class Owner : uint8_t {
  unknown,      // the source could not tell, so the frame's names decide
  application,  // code that the owner of the process wrote
  library,      // the runtime, a framework, a package or the core of a CMS
};
enum class Cleanup : uint8_t {
  not_checked,  // imported, or not the last chunk of a capture
  verified,     // no mapping and no file is left
  untouched,    // nothing was loaded or written in the first place
  inert_copy,   // the loader cannot unmap: the probe stays, switched off
  target_gone,
  unconfirmed,
};
enum class NoteKind : uint8_t {
  other,
  missing_names,        // an imported trace cannot name some of its code
  left_out,             // an imported file holds what a recording cannot
  unconfirmed_cleanup,  // why the target may not be as it was
};
enum class EndReason : uint8_t {
  other,             // also if it did not end early
  target_gone,       // the process exited, or its runtime can no longer be reached
  program_replaced,  // by exec
  stalled,           // hotprobe fell behind, so the target was let go
  corrupt_data,      // from the target
  overfull,          // the target gave more than a recording holds
  harmful,           // going on would have harmed the target
};

constexpr std::string_view kTruncatedName = "[truncated]";
// The labels of a sample that was taken during a web request.
constexpr const char* kMethodLabel = "method";
constexpr const char* kPathLabel = "path";
// Its path is a route as the application wrote it, so nothing in it comes from a client.
constexpr const char* kRoutedLabel = "routed";
// The statement that a sample's thread runs, without its literals.
constexpr const char* kQueryLabel = "query";
// Of a wait for a lock: where the thread that held it was, leaf first.
constexpr const char* kHolderLabel = "held_by";
// Stands for the frames by which a pool's thread came to its work.
constexpr std::string_view kThreadPoolName = "[thread pool]";
constexpr std::string_view kLockWaitName = "[waiting for a lock]";
constexpr std::string_view kGcPauseSpan = "GC pause";

// What the reader should know: a lowered rate, missing names.
struct Note {
  std::string text;
  NoteKind kind = NoteKind::other;
  bool operator==(const Note&) const = default;
};

// Why a capture ended before it was told to.
struct Interruption {
  std::string text;
  EndReason reason = EndReason::other;

  explicit operator bool() const { return !text.empty(); }
  static Interruption exited() { return {"the process exited", EndReason::target_gone}; }
  static Interruption replaced() { return {"the process replaced its program", EndReason::program_replaced}; }
  static Interruption overfull() {
    return {"the process gave more names, threads or samples than a recording holds", EndReason::overfull};
  }
};

struct Module {
  std::string path;
  std::string build_id;
  bool operator==(const Module&) const = default;
};

struct Process {
  uint32_t pid = 0;
  uint32_t ns_pid = 0;
  int64_t start_ns = 0;
  std::string command;
  std::string runtime;  // "dotnet" or "php"
  std::string version;
  std::vector<Module> modules;
  Labels labels;  // "container", "pod_uid", "host"
  bool operator==(const Process&) const = default;
};

struct Thread {
  uint64_t id = 0;       // the same in every chunk of a capture; a reused OS id gets a new one
  uint32_t process = 0;  // index into processes
  uint32_t os_id = 0;    // in hotprobe's PID namespace; 0 if the thread ended before that was learnt
  uint32_t ns_id = 0;    // as the process itself sees it
  std::string name;
  int64_t start_ns = 0;  // created if start_exact, else first seen
  int64_t end_ns = 0;    // destroyed if end_exact, else last seen
  bool start_exact = false;
  bool end_exact = false;
  bool ended = false;  // false while it is still alive at end_ns
  bool operator==(const Thread&) const = default;
};

struct Frame {
  std::string function;    // "GetAsync"; never empty
  std::string class_name;  // "Shop.Orders"
  std::string module;      // assembly or library
  std::string file;
  uint32_t line = 0;  // one function has a frame for each of its sampled lines
  FrameKind kind = FrameKind::unknown;
  std::string raw_name;  // "Shop.Orders+<GetAsync>d__4.MoveNext"; may be empty
  Owner owner = Owner::unknown;
  bool operator==(const Frame&) const = default;

  std::string name() const;  // "Shop.Orders.GetAsync"
  size_t size_bytes() const {
    return sizeof(Frame) + function.size() + class_name.size() + module.size() + file.size() +
           raw_name.size();
  }
  bool is_truncation_marker() const { return kind == FrameKind::synthetic && function == kTruncatedName; }
};

// Stacks form a tree: a stack is its leaf frame and the stack of its caller, which always has a lower id.
struct Stack {
  StackId caller = kEmptyStack;
  FrameId frame = 0;
  bool operator==(const Stack&) const = default;
};

// One request or activity. There can be one for every sample, so totals leave them out.
struct Context {
  std::string trace_id;  // this and the next as in a W3C traceparent; empty where there is none
  std::string span_id;
  ContextId parent = kNoContext;  // always a lower id
  auto operator<=>(const Context&) const = default;
};

// A wall sample covers [time_ns, time_ns + weight): a thread that stays as it is gets one sample for the
// whole stretch, and `count` says how often it was looked at (it can be 0 at the edge of a chunk).
// Any other sample is taken at time_ns.
struct Sample {
  int64_t time_ns = 0;
  int64_t weight = 0;
  ThreadIndex thread = kNoThread;  // imported profiles may have none
  StackId stack = kEmptyStack;
  uint32_t count = 1;
  LabelSetId labels = kNoLabels;  // its dimensions
  Event event = Event::cpu;
  ThreadState state = ThreadState::unknown;
  ContextId context = kNoContext;
  bool operator==(const Sample&) const = default;
};

struct Span {
  ThreadIndex thread = kNoThread;  // none: it concerns the whole process, like a GC pause
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  std::string name;
  LabelSetId attributes = kNoLabels;
  ContextId context = kNoContext;
  bool operator==(const Span&) const = default;
};

struct Counter {
  int64_t time_ns = 0;
  std::string name;
  double value = 0;
  bool operator==(const Counter&) const = default;
};

struct Loss {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  std::string reason;
  uint64_t count = 0;  // samples
  bool operator==(const Loss&) const = default;
};

// What the target used and what sampling cost it, during this recording.
struct Usage {
  double cpu_limit = 0;  // cores that it may use, by quota or affinity; 0 if unknown
  bool has_quota = false;
  int64_t process_cpu_ns = 0;  // as the kernel counts it
  uint64_t quota_periods = 0;
  uint64_t throttled_periods = 0;
  int64_t throttled_ns = 0;
  std::optional<int64_t> cost_ns;  // CPU time taken from the target; none if the engine cannot measure it
  int64_t longest_pause_ns = 0;
  std::optional<int64_t> requests;  // those that began; none if the source cannot count them all
  bool operator==(const Usage&) const = default;
};

// A self-contained stretch of time. A long capture is a series of them, called chunks.
// Within one thread and event, samples are in time order.
struct Recording {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  std::string engine;         // "probe", "perf" or "memory"; for an imported profile, its format
  std::vector<Event> events;  // what was asked for, also if it gave no sample

  std::vector<Process> processes;
  std::vector<Thread> threads;
  std::vector<Frame> frames;
  std::vector<Stack> stacks{Stack{}};
  std::vector<Labels> label_sets{Labels{}};
  std::vector<Context> contexts{Context{}};

  std::vector<Sample> samples;
  std::vector<Span> spans;
  std::vector<Counter> counters;
  std::vector<Loss> losses;

  Usage usage;
  Cleanup cleanup = Cleanup::not_checked;
  std::vector<Note> notes;
  std::string partial_reason;               // not empty if the capture ended early or its file was cut
  EndReason end_reason = EndReason::other;  // the same, for code

  bool operator==(const Recording&) const = default;

  // Root first.
  std::vector<FrameId> frames_of(StackId stack) const;
  // The outermost first.
  std::vector<Context> contexts_of(ContextId context) const;
  // The request that it is a part of.
  const Context& outermost(ContextId context) const;
  // An empty one makes the recording whole.
  void set_interruption(Interruption interruption);
  std::vector<std::string> note_texts() const;
  // For Cleanup::unconfirmed.
  std::string why_unconfirmed() const;
};

std::string_view to_string(Event event);
std::string_view to_string(ThreadState state);
std::string_view to_string(FrameKind kind);
std::optional<Event> parse_event(std::string_view name);

}  // namespace hotprobe::profile
