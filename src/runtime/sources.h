// What fills a capture: one engine for cpu and wall time, and the runtime's own events.
#pragma once

#include <functional>
#include <memory>

#include "profile/builder.h"
#include "runtime/options.h"
#include "target/cgroup.h"

namespace hotprobe::runtime {

struct Subject;

// What a source is started with. The subject and the builder outlive the source.
struct Context {
  const Subject& subject;
  const target::Cgroup& cgroup;
  const Options& options;
  profile::RecordingBuilder& builder;
  ErrorKind refusal = ErrorKind::other;  // of the engine that was tried before, which has a note already
};

struct Engine {
  std::string_view name;
  // Returns once it is sampling. An event that it cannot give, it takes off the chunk's events, with a note.
  std::function<Result<std::unique_ptr<profile::Source>>(const Context&)> start;
  bool is_exclusive = false;  // a process takes only one, so all hotprobes share it
};

// A target that is gone, hung, taken, forbidden or short of memory is so for every engine.
inline bool another_engine_may_help(const Error& error) {
  return error.kind == ErrorKind::other || error.kind == ErrorKind::no_socket ||
         error.kind == ErrorKind::wrong_engine;
}

// Puts a runtime's own events into the builder as they come. It keeps their cost within the budget by itself.
class EventSource {
 public:
  virtual ~EventSource() = default;

  // The name of the engine, if nothing is sampled beside it.
  virtual std::string_view name() const = 0;

  virtual Result<> start() = 0;
  // Learns the names of the code that is older than start(). A runtime that was suspended then has none.
  virtual Result<> list_code() = 0;
  // The same for a runtime that may be gone already, so that a failure is only a note.
  virtual void list_code_late() = 0;

  // Takes in what has arrived. `sampling_ns` is what the engine has cost since the last call.
  virtual void poll(int64_t sampling_ns) = 0;
  // How soon to poll again.
  virtual int64_t delay_ns() const = 0;
  // Adds what the events have cost since the last call to the builder's chunk, and returns it.
  virtual int64_t account() = 0;
  // Set once it has stopped by itself.
  virtual profile::Interruption interruption() const = 0;
  // The samples that are not in the builder yet.
  virtual size_t waiting() const = 0;
  // Just before each cut of the builder but the last.
  virtual void flush() = 0;

  // Returns at once, so that the engine can stop at the same moment.
  virtual void request_stop() = 0;
  // Takes in the last events. False if the runtime has not confirmed the end.
  virtual bool finish(int64_t end_ns) = 0;
};

class EventProvider {
 public:
  virtual ~EventProvider() = default;
  // Does all that is slow or may be refused, so that the source can then start together with the engine.
  virtual Result<std::unique_ptr<EventSource>> open_events(const Context& context) const = 0;
};

// A runtime that waits for us before it runs any of the program.
class SuspendedRuntime : public EventProvider {
 public:
  virtual Result<> resume() const = 0;
};

}  // namespace hotprobe::runtime
