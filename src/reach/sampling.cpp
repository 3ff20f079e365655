#include "reach/sampling.h"

#include <sys/wait.h>

#include "base/messages.h"
#include "base/stop_signals.h"
#include "capture/find.h"
#include "dotnet/live/driver.h"
#include "dotnet/live/endpoint_capture.h"
#include "reach/connection.h"
#include "reach/pods.h"
#include "reach/process.h"
#include "symbols/fetch.h"

namespace hotprobe::reach {
namespace {

constexpr int64_t kTendNs = 500 * kMillisecond;

class LocalSampling : public Sampling {
 public:
  Result<> start(const Target& target, const SampleRequest& request) {
    // A command that is followed needs no suspended start: it is sampled as soon as it is there.
    const bool suspends =
        target.startup &&
        (target.command.empty() || !capture::is_followed_program(target.drivers, target.command.front()));
    if (suspends || target.is_endpoint_only()) return start_connected(target, request);
    HP_TRY(LocalProcess found, find_process(target));
    if (found.launch) found.subject = capture::with_later_runs(std::move(found.subject), found.launch->pid());
    HP_CHECK(symbols::fetch_symbols(found.subject.process, request.options.symbol_servers, stop_requested));
    HP_TRY(capture_, capture::Capture::start(process_.emplace(std::move(found)).subject, request.options));
    return {};
  }

  bool run_until(Deadline deadline, const std::function<bool()>& cancelled) override {
    return capture_->run_until(deadline, [&] {
      if (connection_ && next_tending_.passed()) {
        connection_->endpoint->tend();
        next_tending_ = Deadline::after(kTendNs);
      }
      return cancelled();
    });
  }

  profile::Recording stop() override {
    profile::Recording last = capture_->stop();
    verdict_ = check_left_clean(last);
    if (!verdict_ && !process_) verdict_ = connection_->endpoint->explain({.error_number = ETIMEDOUT});
    // That a command of ours ends is what we were waiting for.
    if (report_command(last) && last.end_reason == profile::EndReason::target_gone) last.set_interruption({});
    return last;
  }

  profile::Recording cut() override { return capture_->cut(); }
  std::string_view engine() const override { return capture_->engine(); }
  uint64_t samples_so_far() const override { return capture_->samples_so_far(); }
  std::vector<std::string> take_new_notes() override { return capture_->take_new_notes(); }
  std::string description() override {
    return process_ ? process_->subject.description() : connection_->description;
  }
  Result<> verdict() override { return verdict_; }

  capture::Capture* capture() override { return dynamic_cast<capture::Capture*>(capture_.get()); }

 private:
  Result<> start_connected(const Target& target, SampleRequest request) {
    runtime::Options& options = request.options;
    if (target.startup) options.events.jit = options.events.loads = true;
    Result<Connection> connected = connect(target);
    if (!connected && !target.command.empty() && !connected.error().fix.empty())
      connected.error().fix += "; for PHP, leave out --startup";
    HP_TRY(connection_, std::move(connected));
    const Connection& runtime = *connection_;
    // The runtime's own sampler suspends it, and so is only for a process that we cannot attach to.
    const bool stays_suspended = !runtime.resumes && runtime.peer().may_be_suspended();
    if (runtime.view && (runtime.command || (options.samples() && !stays_suspended))) {
      Result<> attached = attach_behind_port(target.drivers, options);
      if (attached || runtime.command) return attached;
      process_.reset();
      print_warning(fmt::format("using {}, because {}",
                                request.may_pause ? "the runtime's own sampler" : "only events",
                                attached.error().message));
    }
    if (options.takes_what_works)
      options.events.alloc = options.events.exception = true;  // none can be added later
    if (!request.may_pause) {
      options.rates = {};
      options.events.gc = true;
    }
    if (options.rates.cpu_hz > 0 && request.names_events)
      print_warning("cpu time cannot be sampled through a connection alone; wall time is recorded instead");
    HP_TRY(capture_, dotnet::live::EndpointCapture::start({runtime.peer(), runtime.resumes}, options));
    return {};
  }

  Result<> attach_behind_port(runtime::Drivers drivers, const runtime::Options& options) {
    const Connection& runtime = *connection_;
    HP_TRY(runtime::Subject found, capture::examine(drivers, runtime.view->pid()));
    if (dotnet::live::runtime_of(found) == nullptr)
      return fail("process {} no longer runs .NET", found.process.pid());
    HP_CHECK(symbols::fetch_symbols(found.process, options.symbol_servers, stop_requested));
    runtime::Subject& subject = process_.emplace(std::nullopt, std::move(found)).subject;
    HP_TRY(capture_,
           runtime.command || runtime.peer().may_be_suspended()
               ? capture::Capture::start_suspended(subject, dotnet::live::SuspendedAtPort(*runtime.endpoint),
                                                   options, !runtime.command)
               : capture::Capture::start(subject, options));
    return {};
  }

  // For `-- COMMAND`, says how it ended, and notes a failure in the recording. True if it exited by itself.
  bool report_command(profile::Recording& last) {
    const bool gone =
        last.cleanup == profile::Cleanup::target_gone || last.end_reason == profile::EndReason::target_gone;
    std::optional<int> status;
    if (connection_ && connection_->command) {
      connection_->report_command(gone);
      status = connection_->command->exit_status();
    } else if (process_ && process_->launch) {
      status = process_->launch->exit_status(gone || !process_->subject.process.alive() ? kSecond : 0);
      tell_end_of_command(status);
    } else {
      return false;
    }
    if (status && *status != 0) last.notes.emplace_back("the command " + describe_exit(*status));
    if (gone && !status)
      last.notes.emplace_back("the command went on, but only its first runtime was recorded");
    return status && WIFEXITED(*status);
  }

  std::optional<Connection> connection_;  // behind a port, on a device, or started suspended
  std::optional<LocalProcess> process_;
  std::unique_ptr<profile::ChunkSource> capture_;
  Deadline next_tending_ = Deadline::after(0);
  Result<> verdict_;
};

}  // namespace

Result<std::unique_ptr<Sampling>> start_sampling(const Target& target, const SampleRequest& request) {
  if (target.pods) return sample_pods(*target.pods, request);
  auto sampling = std::make_unique<LocalSampling>();
  HP_CHECK(sampling->start(target, request));
  return sampling;
}

}  // namespace hotprobe::reach
