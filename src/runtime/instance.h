// A runtime in one process, as its Driver has found it.
#pragma once

#include <functional>
#include <variant>

#include "profile/waits.h"
#include "runtime/checkup.h"
#include "runtime/dump.h"
#include "runtime/sources.h"

namespace hotprobe::runtime {

struct Facts {
  using Detail = std::variant<std::nullptr_t, bool, int64_t, std::string>;

  std::string version;                                  // "8.0.15"; empty if it cannot be told
  std::string name;                                     // ".NET 8.0.15"
  std::string remark;                                   // for the table of `ps`: "self-contained"
  profile::Labels labels;                               // for its recordings
  std::vector<std::pair<std::string, Detail>> details;  // for the JSON of `ps`
  bool is_starting = false;                             // so a later look may tell more

  bool is_tool = false;             // of the runtime's own, such as a compiler
  bool starts_application = false;  // a tool that builds the application and runs it as a descendant

  std::optional<pid_t> master;    // if it is a worker of a pool
  bool forks_workers = false;     // if it is a master, it stands for them
  bool only_supervises = false;   // its kind of master runs no code itself, and ends its own workers
  bool may_leave_master = false;  // with no sign that a scan of /proc would see
};

// The queue of a thread pool.
class WorkQueue {
 public:
  virtual ~WorkQueue() = default;
  // It may take a second, and asks `cancelled` often meanwhile.
  virtual Result<double> read_length(const Subject& subject,
                                     const std::function<bool()>& cancelled) const = 0;
};

// What does not show in a thread's stack. Nothing is paused for it.
class WaitReader {
 public:
  virtual ~WaitReader() = default;
  // Those that these threads wait for, of the kinds that have an owner.
  virtual Result<std::vector<profile::AwaitedLock>> read_locks(
      const Subject& subject, std::span<const profile::Waiter> waiting) const = 0;
  // `counts_exactly` takes longer.
  virtual Result<profile::Waits> read_awaits(const Subject& subject, bool counts_exactly,
                                             const std::function<bool()>& cancelled) const = 0;
};

class MemoryReader {
 public:
  virtual ~MemoryReader() = default;
  // Tells the mappings that belong to the heap which the runtime collects. Fails if it cannot.
  using HeapTest = std::function<bool(const target::Mapping&)>;
  virtual Result<HeapTest> open_heap_test(const Subject& subject) const = 0;
  // For Events::memory. Null if its engine gives that by itself.
  virtual Result<std::unique_ptr<EventSource>> open_growth(const Context& /*context*/) const {
    return nullptr;
  }
};

// It holds no state of a capture, so one can serve several. Each Subject that it is given is its own.
class Instance {
 public:
  explicit Instance(Facts facts) : facts_(std::move(facts)) {}
  virtual ~Instance() = default;

  const Facts& facts() const { return facts_; }

  // Whether a process that has only just begun has come far enough to be sampled.
  virtual bool is_ready(const Subject& /*subject*/) const { return true; }
  // Fails if it waits for a tool to resume it.
  virtual Result<> check_not_suspended(const Subject& /*subject*/) const { return {}; }

  // Adds its checks for `doctor`, and names the engine that would work. False if any further check could only
  // show the consequences of one that has failed.
  virtual bool check(const Subject& subject, Checkup& checkup) const = 0;

  // The engines to try, best first: at least one. Fails if it does not offer that choice.
  virtual Result<std::vector<Engine>> engines(EngineChoice choice) const = 0;

  // Sets the owners of a chunk's frames. Empty if the sources do that themselves.
  using OwnerMarker = std::function<void(profile::Recording&)>;
  virtual OwnerMarker owner_marker(const Subject& /*subject*/) const { return nullptr; }

  // Capabilities: null where the runtime has none.
  virtual const EventProvider* events() const { return nullptr; }
  virtual const StackDumper* dumper() const { return nullptr; }  // without one, `dump` samples for a moment
  virtual const WorkQueue* work_queue() const { return nullptr; }
  virtual const WaitReader* waits() const { return nullptr; }
  virtual const MemoryReader* memory() const { return nullptr; }

 private:
  Facts facts_;
};

}  // namespace hotprobe::runtime
