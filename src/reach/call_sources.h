// Where `trace` gets its calls: from the PHP extension, or else from fast sampling; mono_calls.h has MonoVM.
#pragma once

#include <memory>

#include "capture/launch.h"
#include "php/trace/gate.h"
#include "php/trace/tracer.h"
#include "runtime/subject.h"

namespace hotprobe::reach {

class CallSource {
 public:
  virtual ~CallSource() = default;

  // Passes on what comes within a short while. False once there can be no more.
  virtual bool run_briefly() = 0;
  // With `drain`, also passes on what is on its way. Fails if the target could not be left as it was.
  virtual Result<> stop(bool drain) = 0;
  virtual std::vector<std::string> take_notes() = 0;

  // 0 if the calls are exact.
  virtual int64_t resolution_ns() const { return 0; }
  // How long the target took to start tracing.
  virtual std::optional<int64_t> switch_ns() const { return std::nullopt; }
  // Where the calls are not on a clock that starts when the source does.
  virtual std::optional<int64_t> start_ns() const { return std::nullopt; }
  // After stop(): not empty if the calls ended before they were meant to.
  virtual std::string partial_reason() const { return ""; }
  // After stop(): processes whose calls are neither shown nor counted as dropped.
  virtual uint64_t missed_forks() const { return 0; }

  virtual std::string advice_on_drops() const {
    return "calls came faster than they were read; a PATTERN, --url or --depth selects them in the target";
  }
  // Empty if it knows no better than that the target was idle.
  virtual std::string why_no_calls() const { return ""; }
};

struct CallSourceOptions {
  php::trace::Options trace;
  bool all = false;      // later PHP processes are traced too
  bool sampled = false;  // even where the extension is loaded
  int rate_hz = 0;       // 0: what suits the runtime
};

// A master, or a script that has forks.
bool is_pool(const runtime::Subject& subject);

// The PHP processes of this machine, without the workers that their masters stand for.
Result<std::vector<runtime::Subject>> all_php_subjects();

// A command that we have started, with the gate that was opened before.
struct StartedCommand {
  capture::Launch launch;
  std::optional<php::trace::Gate> gate;
};

struct CallConsumer {
  profile::CallNames& names;
  profile::CallSink& sink;
  KnownSecrets& secrets;  // the source adds those that it comes across
};

// It says on stderr why it has to sample. The arguments must outlive it. `command` may be null; where it is
// sampled, it takes the place of its first PHP among the subjects.
Result<std::unique_ptr<CallSource>> start_call_source(std::vector<runtime::Subject>& subjects,
                                                      StartedCommand* command,
                                                      const CallSourceOptions& options,
                                                      const CallConsumer& consumer);

}  // namespace hotprobe::reach
