#include "agent/worker.h"

#include <algorithm>

#include "agent/log.h"
#include "base/bytes.h"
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

// Both sides are the same program, so it travels as it is.
struct Job {
  pid_t pid;
  uint64_t start_ticks;
  Sampling sampling;
  std::array<bool, kFormatCount> formats;
  uint64_t lost_before;
};

struct End {
  Ending ending;
  std::string reason;
};

End failed(const Error& error) {
  const Ending ending = error.kind == ErrorKind::busy ? Ending::lent : Ending::failed;
  return {ending, ending == Ending::lent ? error.message : with_fix(error)};
}

class Worker {
 public:
  Worker(Link& link, const Job& job, const Tally& taken) : link_(link), job_(job), taken_(taken) {}

  End run(runtime::Drivers drivers, std::string_view events) {
    auto subject = capture::examine(drivers, job_.pid);
    if (!subject) return failed(subject.error());
    if (subject->process.start_ticks() != job_.start_ticks)
      return {Ending::failed, "another process has its pid now"};
    auto options = capture_options(job_.sampling, events);
    if (!options) return failed(options.error());
    // One setting serves all runtimes, so each takes what it has.
    if (!subject->instance->engines(options->engine)) options->engine = runtime::EngineChoice::automatic;
    if (subject->instance->events() == nullptr) {
      options->events = {};
      if (!options->samples())
        return {Ending::failed, fmt::format("{} has only the events cpu and wall", subject->driver->name)};
    }
    const auto capture = capture::Capture::start(*subject, *options);
    if (!capture)
      return subject->process.alive() ? failed(capture.error())
                                      : End{Ending::exited, profile::Interruption::exited().text};
    tell({report::kAttached, std::string((*capture)->engine())});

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
    deliver(std::move(last));
    return end;
  }

  void take_names(const Message& message) {
    service_ = message.front();
    labels_.clear();
    for (size_t i = 1; i + 1 < message.size(); i += 2) labels_[message[i]] = message[i + 1];
  }

 private:
  Ending sample(capture::Capture& capture) {
    const int64_t window_ns = job_.sampling.window_ns > 0 ? job_.sampling.window_ns : kUntilStoppedNs;
    // Asked after each poll, so that looking around costs no wake-up of its own.
    Deadline next_look = Deadline::after(kLookNs);
    const auto cancelled = [&] {
      taken_.set(capture.samples_so_far());
      if (next_look.passed()) {
        next_look = Deadline::after(kLookNs);
        listen();
      }
      return orphaned_ || stop_requested();
    };
    const auto store = [&](profile::Recording chunk) {
      for (std::string& note : capture.take_new_notes()) tell({report::kNote, std::move(note)});
      deliver(std::move(chunk));
      release_memory();
    };
    return capture.pump(window_ns, job_.sampling.interval_ns, cancelled, store) ? Ending::finished : Ending::failed;
  }

  void listen() {
    auto message = link_.receive();
    for (; message && *message; message = link_.receive()) take_names(**message);
    orphaned_ = orphaned_ || !message;
  }

  void tell(const Message& message) { orphaned_ = orphaned_ || !link_.send(message, kSendNs); }

  void deliver(profile::Recording chunk) {
    if (orphaned_) return;
    profile::shift_times(chunk, clock_step_ns());
    for (profile::Process& process : chunk.processes) {
      for (const auto& [name, value] : labels_)
        process.labels[name == "container" ? "container_name" : name] = value;
    }
    uint64_t samples = 0;
    uint64_t lost = 0;
    for (const profile::Sample& sample : chunk.samples) samples += sample.count;
    for (const profile::Loss& loss : chunk.losses) lost += loss.count;
    if (const uint64_t before = std::exchange(job_.lost_before, 0); before > 0)
      chunk.losses.push_back({chunk.start_ns, chunk.start_ns, "the agent's previous worker died", before});
    for (const Format format : {Format::hotprobe, Format::pyroscope, Format::otlp}) {
      if (!job_.formats[std::to_underlying(format)]) continue;
      if (const Result<> sent = upload(chunk, format); !sent) {
        tell({report::kNote,
              fmt::format("a chunk for {} is lost: {}", to_string(format), sent.error().message)});
        lost += samples;
      }
    }
    tell({report::kChunk, std::to_string(samples), std::to_string(lost),
          std::to_string(chunk.usage.cost_ns.value_or(0))});
  }

  Result<std::vector<std::string>> encode(const profile::Recording& chunk, Format format) const {
    if (format == Format::pyroscope) return formats::encode_pyroscope(chunk, service_, labels_);
    if (format == Format::otlp) return formats::encode_otlp(chunk, service_, labels_);
    HP_TRY(std::string file, profile::encode_file(chunk));
    return std::vector{std::move(file)};
  }

  Result<> upload(const profile::Recording& chunk, Format format) {
    HP_TRY(std::vector<std::string> bodies, encode(chunk, format));
    for (std::string& body : bodies) {
      if (body.size() > kMaxMessageBytes / 2)
        return fail("it is larger than {}", format_bytes(kMaxMessageBytes / 2));
      tell({report::kUpload, std::to_string(std::to_underlying(format)), std::move(body)});
    }
    return {};
  }

  Link& link_;
  Job job_;
  const Tally& taken_;  // samples
  std::string service_;
  profile::Labels labels_;
  bool orphaned_ = false;
};

}  // namespace

Message job_message(const Config& config, const Found& found, const Plan& plan, uint64_t lost) {
  Job job{found.pid, found.start_ticks, config.sampling, {}, lost};
  for (size_t i = 0; i < kFormatCount; ++i) job.formats[i] = config.destinations[i].url.has_value();
  Message message{"", plan.events};
  append_raw(message.front(), job);
  return message;
}

Message names_message(const Plan& plan) {
  Message message{plan.service};
  for (const auto& [name, value] : plan.labels) message.insert(message.end(), {name, value});
  return message;
}

void do_job(runtime::Drivers drivers, Link& link, const Tally& taken) {
  const auto job = link.await();
  const auto names = link.await();
  if (!job || !names) return;  // the agent has died
  Worker worker(link, ByteReader(job->front()).read<Job>(), taken);
  worker.take_names(*names);
  const End end = worker.run(drivers, job->back());
  std::ignore =
      link.send({report::kEnded, std::to_string(std::to_underlying(end.ending)), end.reason}, kSendNs);
}

Result<> run_worker(runtime::Drivers drivers) {
  catch_stop_signals(RepeatedStop::ignored);
  HP_TRY(Link link, become_child("hotprobe-worker"));
  do_job(drivers, link, Tally(take_passed_fd()));
  return {};
}

}  // namespace hotprobe::agent
