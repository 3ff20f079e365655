#include "agent/worker.h"

#include <algorithm>

#include "agent/alertness.h"
#include "agent/log.h"
#include "base/run_length.h"
#include "base/system_clock.h"
#include "capture/capture.h"
#include "capture/find.h"
#include "formats/otlp.h"
#include "formats/pyroscope.h"
#include "profile/file_format.h"
#include "profile/time_shift.h"

namespace hotprobe::agent {
namespace {

constexpr int64_t kLookNs = 450 * kMillisecond;
constexpr int64_t kSendNs = 4 * kSecond;

using report::End;

End failed(const Error& error) {
  const Ending ending = error.kind == ErrorKind::busy ? Ending::lent : Ending::failed;
  return {ending, ending == Ending::lent ? error.message : with_fix(error)};
}

class Worker {
 public:
  Worker(Link& link, Job job, const Tally& taken) : link_(link), job_(std::move(job)), taken_(taken) {}

  End run(runtime::Drivers drivers, analysis::FrameRules frame_rules) {
    auto subject = capture::examine(drivers, job_.pid);
    if (!subject) return failed(subject.error());
    if (subject->process.start_ticks() != job_.start_ticks)
      return {Ending::failed, "another process has its pid now"};
    auto options = capture_options(job_.sampling, job_.plan.events);
    if (!options) return failed(options.error());
    // One setting serves all runtimes, so each takes what it has.
    if (!subject->instance->engines(options->engine)) options->engine = runtime::EngineChoice::automatic;
    if (subject->instance->events() == nullptr) {
      options->events = {};
      if (!options->samples())
        return {Ending::failed, fmt::format("{} has only the events cpu and wall", subject->driver->name)};
    }
    std::vector<watch::Rule> rules = watch::parse_rules(job_.plan.rules).value_or(std::vector<watch::Rule>());
    watch::prepare_options(rules, *options);
    options->leaves_filter = options->leaves_filter || !rules.empty();
    const auto capture = capture::Capture::start(*subject, *options);
    if (!capture)
      return subject->process.alive() ? failed(capture.error())
                                      : End{Ending::exited, profile::Interruption::exited().text};
    tell(report::Attached{std::string((*capture)->engine())});
    if (!rules.empty())
      alertness_.emplace(
          watch::Triggers(std::move(rules), frame_rules, job_.sampling.cooldown_ns, job_.fired_ns),
          frame_rules, job_.sampling, **capture);

    const Ending ending = sample(**capture);
    profile::Recording last = (*capture)->stop();
    End end{ending, last.partial_reason};
    if (last.cleanup == profile::Cleanup::target_gone || !subject->process.alive()) {
      end = {Ending::exited, profile::Interruption::exited().text};
    } else if (last.cleanup == profile::Cleanup::unconfirmed) {
      end = {Ending::failed, last.why_unconfirmed()};
    }
    // That a process ends is no fault of the recording.
    if (end.ending == Ending::exited) last.set_interruption({});
    take(std::move(last), false);
    alertness_.reset();  // its search reads the subject
    return end;
  }

 private:
  Ending sample(capture::Capture& capture) {
    const int64_t window_ns = job_.sampling.window_ns > 0 ? job_.sampling.window_ns : kUntilStoppedNs;
    // Asked after each poll, so that looking around costs no wake-up of its own.
    Deadline next_look = Deadline::after(kLookNs);
    const auto cancelled = [&] {
      taken_.set(capture.samples_so_far());
      if (alertness_) alertness_->tend();
      if (next_look.passed()) {
        next_look = Deadline::after(kLookNs);
        listen();
      }
      return orphaned_ || stop_requested();
    };
    const auto store = [&](profile::Recording chunk) {
      for (std::string& note : capture.take_new_notes()) tell(report::Note{std::move(note)});
      take(std::move(chunk), true);
    };
    const int64_t chunk_ns =
        std::min(job_.sampling.interval_ns, alertness_ ? watch::kWatchedChunkNs : INT64_MAX);
    return capture.pump(window_ns, chunk_ns, cancelled, store) ? Ending::finished : Ending::failed;
  }

  void take(profile::Recording chunk, bool goes_on) {
    Alertness::Outcome outcome = alertness_ ? alertness_->add(std::move(chunk), goes_on)
                                            : Alertness::Outcome{.upload = std::move(chunk)};
    for (const watch::Firing& firing : outcome.firings) tell(report::Fired{firing});
    if (!outcome.upload) return;
    deliver(std::move(*outcome.upload));
    release_memory();
  }

  void listen() {
    auto plan = link_.receive<Plan>();
    for (; plan && *plan; plan = link_.receive<Plan>()) job_.plan = std::move(**plan);
    orphaned_ = orphaned_ || !plan;
  }

  void tell(const Report& message) { orphaned_ = orphaned_ || !link_.send(message, kSendNs); }

  void deliver(profile::Recording chunk) {
    if (orphaned_) return;
    profile::shift_times(chunk, clock_step_ns());
    for (profile::Process& process : chunk.processes) {
      for (const auto& [name, value] : job_.plan.labels)
        process.labels[name == "container" ? "container_name" : name] = value;
    }
    uint64_t samples = 0;
    uint64_t lost = 0;
    for (const profile::Sample& sample : chunk.samples) samples += sample.count;
    for (const profile::Loss& loss : chunk.losses) lost += loss.count;
    if (const uint64_t before = std::exchange(job_.lost_before, 0); before > 0)
      chunk.losses.push_back({chunk.start_ns, chunk.start_ns, "the agent's previous worker died", before});
    for (const Format format : job_.formats) {
      if (const Result<> sent = upload(chunk, format); !sent) {
        tell(
            report::Note{fmt::format("a chunk for {} is lost: {}", to_string(format), sent.error().message)});
        lost += samples;
      }
    }
    tell(report::Chunk{samples, lost, static_cast<uint64_t>(chunk.usage.cost_ns.value_or(0))});
  }

  Result<std::vector<std::string>> encode(const profile::Recording& chunk, Format format) const {
    if (format == Format::pyroscope)
      return formats::encode_pyroscope(chunk, job_.plan.service, job_.plan.labels);
    if (format == Format::otlp) return formats::encode_otlp(chunk, job_.plan.service, job_.plan.labels);
    HP_TRY(std::string file, profile::encode_file(chunk));
    return std::vector{std::move(file)};
  }

  Result<> upload(const profile::Recording& chunk, Format format) {
    HP_TRY(std::vector<std::string> bodies, encode(chunk, format));
    for (std::string& body : bodies) {
      if (body.size() > kMaxMessageBytes / 2)
        return fail("it is larger than {}", format_bytes(kMaxMessageBytes / 2));
      tell(report::Body{format, std::move(body)});
    }
    return {};
  }

  Link& link_;
  Job job_;
  const Tally& taken_;  // samples
  std::optional<Alertness> alertness_;
  bool orphaned_ = false;
};

}  // namespace

Job make_job(const Config& config, const Found& found, Plan plan, uint64_t lost_before) {
  Job job{found.pid, found.start_ticks, config.sampling, {}, lost_before, std::move(plan)};
  for (const Destination& destination : config.destinations) {
    if (destination.url) job.formats.push_back(destination.format);
  }
  return job;
}

void do_job(runtime::Drivers drivers, analysis::FrameRules frame_rules, Link& link, const Tally& taken) {
  // Without a job, the agent has died.
  if (Result<Job> job = link.await<Job>())
    std::ignore = link.send(Report(Worker(link, std::move(*job), taken).run(drivers, frame_rules)), kSendNs);
}

Result<> run_worker(runtime::Drivers drivers, analysis::FrameRules frame_rules) {
  watch::catch_trigger_signal();
  catch_stop_signals(RepeatedStop::ignored);
  HP_TRY(Link link, become_child("hotprobe-worker"));
  do_job(drivers, frame_rules, link, Tally(take_passed_fd()));
  return {};
}

}  // namespace hotprobe::agent
