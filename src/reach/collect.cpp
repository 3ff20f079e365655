#include "reach/collect.h"

#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <chrono>
#include <future>

#include "base/messages.h"
#include "base/text.h"
#include "dotnet/counters/warm_up.h"
#include "dotnet/eventpipe/buffer.h"
#include "dotnet/eventpipe/safe_rundown.h"
#include "dotnet/eventpipe/stream_stats.h"
#include "dotnet/eventpipe/trace_names.h"
#include "dotnet/events/wanted.h"
#include "dotnet/providers/mono_requests.h"
#include "files/inputs.h"
#include "files/outputs.h"
#include "reach/local_runtime.h"

namespace hotprobe::reach {
namespace {

namespace counters = dotnet::counters;
namespace eventpipe = dotnet::eventpipe;
namespace events = dotnet::events;
namespace ipc = dotnet::ipc;
namespace providers = dotnet::providers;
using eventpipe::Ending;

constexpr int64_t kCollectProgressNs = 500 * kMillisecond;
constexpr uint32_t kUnseenBufferMb = 32;  // where the memory limit is out of sight

Result<ipc::TracingRequest> make_tracing_request(const CollectRequest& asked, const Connection& runtime,
                                                 const providers::ProviderChoice& choice) {
  eventpipe::BufferNeed need{.force = asked.force};
  if (!runtime.endpoint->memory() && !asked.force) need.wanted_mb = kUnseenBufferMb;
  if (asked.buffer_mb > 0) need.wanted_mb = need.least_mb = asked.buffer_mb;
  auto buffer_mb = eventpipe::choose_buffer_mb(*runtime.endpoint, need);
  if (!buffer_mb && asked.buffer_mb > 0)
    buffer_mb.error().fix = "leave out --buffersize, " + buffer_mb.error().fix;
  if (!buffer_mb) return Failure(buffer_mb.error());
  if (*buffer_mb < need.wanted_mb)
    print_notice(fmt::format("The buffer in the target is {} MiB, to fit its memory limit.", *buffer_mb));
  ipc::TracingRequest request{.buffer_mb = *buffer_mb,
                              .rundown = asked.rundown && choice.needs_rundown,
                              .providers = choice.providers,
                              .forces_buffer = asked.force,
                              .blocks = asked.blocks};
  // A suspended runtime has loaded nothing yet, and cannot be checked.
  if (asked.force || runtime.command || runtime.peer().may_be_suspended()) return request;
  if (!eventpipe::asks_for_heap_walk(request.providers)) return request;
  HP_TRY(const std::optional<Error> refusal, eventpipe::object_to_heap_walk(*runtime.endpoint));
  if (refusal) return Failure(*refusal);
  HP_CHECK(check_spin_loops(runtime));
  return request;
}

Result<> check_is_collected(std::string_view provider, const providers::ProviderChoice& choice) {
  const auto lower_name = [](const ipc::Provider& each) { return to_lower(each.name); };
  if (provider.empty() || std::ranges::count(choice.providers, to_lower(trim(provider)), lower_name) > 0)
    return {};
  return fail_usage("no event of {} can stop the trace, since it is not collected; add it to --providers",
                    provider);
}

// Unasked, the sampler is used only where it is safe, and its pauses are short.
void offer_sampler(const Connection& runtime, providers::ProviderChoice& choice) {
  constexpr size_t kMaxThreads = 64;
  if ((!runtime.view || runtime.view->count_threads() <= kMaxThreads) &&
      eventpipe::check_sampler(runtime.peer()))
    return choice.providers.push_back({std::string(events::kSamplerProvider)});
  print_notice(
      "The runtime's sampler is left out, because its suspensions could stall this process. hotprobe record "
      "samples without a "
      "pause; --profile dotnet-common,dotnet-sampled-thread-time asks for it.");
}

// Who names the sampler is refused only for a loop that is seen, not for one that the code might have.
Result<> check_before_sampling(const CollectRequest& asked, const Connection& runtime) {
  const bool is_named = !asked.providers.providers.empty() || !asked.providers.profiles.empty();
  if (!is_named || !runtime.view || runtime.peer().may_be_suspended())
    return eventpipe::check_sampler(runtime.peer());
  HP_CHECK(eventpipe::check_thread_count(runtime.peer()));
  return check_spin_loops(runtime);
}

// Null if there are no pauses to watch.
Result<std::unique_ptr<eventpipe::PauseWatch>> guard_sampler(const CollectRequest& asked,
                                                             const Connection& runtime,
                                                             const ipc::TracingRequest& request) {
  const bool samples = std::ranges::any_of(request.providers, [](const ipc::Provider& provider) {
    return to_lower(provider.name) == to_lower(events::kSamplerProvider);
  });
  if (samples && !asked.force) HP_CHECK(check_before_sampling(asked, runtime));
  if (!samples || !runtime.peer().is_desktop()) return nullptr;
  return eventpipe::PauseWatch::start(*runtime.endpoint);
}

// A trace holds the command line, the messages of exceptions and whatever else its providers send.
class CollectedFile {
 public:
  static Result<CollectedFile> create(const CollectRequest& asked) {
    HP_TRY(AtomicFile file, AtomicFile::create(asked.path, AtomicFile::Readers::owner));
    CollectedFile trace(std::move(file));
    struct stat status{};
    if (asked.converted_path.empty() || fstat(trace.file_.fd(), &status) != 0 || S_ISREG(status.st_mode))
      return trace;
    HP_TRY(AtomicFile copy, AtomicFile::create(asked.converted_path + ".copy", AtomicFile::Readers::owner));
    trace.copy_.emplace(std::move(copy));
    return trace;
  }

  // The file takes its name at once, so that a killed run leaves what it had.
  Result<> append(std::string_view bytes) {
    if (copy_) HP_CHECK(copy_->write(bytes));
    HP_CHECK(file_.write(bytes));
    return file_.commit();
  }

  std::string path_for_reading() const {
    if (!copy_) return file_.path();
    lseek(copy_->fd(), 0, SEEK_SET);  // on a Mac, the path shares the descriptor's position
    return fmt::format("/dev/fd/{}", copy_->fd());
  }

 private:
  explicit CollectedFile(AtomicFile file) : file_(std::move(file)) {}

  AtomicFile file_;
  std::optional<AtomicFile> copy_;  // of what went into a pipe, which cannot be read back; never committed
};

class Collector {
 public:
  Collector(eventpipe::Session& session, CollectedFile& file, RunLength length, events::StoppingEvent& stop)
      : session_(session), file_(file), length_(length), stop_(stop), stats_(&stop) {
    length_.begin();
  }

  // `harms` is asked ten times a second.
  Result<Ending> run(eventpipe::TraceNames& names, const std::function<bool()>& harms) {
    auto ending = names.run(
        session_, stats_, [&](std::string_view bytes) { return store(bytes); },
        [&] {
          show(length_.is_over() ? ", stopping" : "");
          if (const auto mismatch = stop_.take_mismatch()) print_warning(*mismatch);
          return harms() || length_.is_over() || stop_.has_come();
        });
    clear_progress();
    return ending;
  }

  const eventpipe::StreamStats& stats() const { return stats_; }

 private:
  // While a slow disk holds up the write, the relay keeps what arrives, and we still stop in time.
  Result<> store(std::string_view bytes) {
    auto written = std::async(std::launch::async, [&] { return file_.append(bytes); });
    stats_.add(bytes);
    while (written.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
      session_.stream().renew();
      if (length_.is_over()) std::ignore = session_.request_stop(Deadline::after(kSecond));
      show(", waiting for the disk");
    }
    show(length_.is_over() ? ", reading the last events" : "");
    return written.get();
  }

  void show(std::string_view remark) {
    if (!next_progress_.passed()) return;
    next_progress_ = Deadline::after(kCollectProgressNs);
    show_progress(
        fmt::format("{}, {}{}", format_duration(length_.elapsed_ns()), format_bytes(stats_.bytes()), remark));
  }

  eventpipe::Session& session_;
  CollectedFile& file_;
  RunLength length_;
  events::StoppingEvent& stop_;
  eventpipe::StreamStats stats_;
  Deadline next_progress_ = Deadline::after(0);
};

void report_pauses(eventpipe::PauseWatch& watch, bool force) {
  if (const std::string& harm = watch.pauses().harm(); !harm.empty() && !force)
    print_warning("the trace was ended early, because " + harm + "; --force goes on");
  watch.finish();
  print_warning(watch.pauses().describe());
}

void warn_of_gaps(const eventpipe::StreamStats& stats, const ipc::TracingRequest& request) {
  if (!stats.status()) print_warning("the runtime's stream is corrupt: " + stats.status().error().message);
  if (stats.lost_events() > 0) {
    print_warning(
        fmt::format("the runtime dropped {} events, because its buffer of {} MiB was full; ask for "
                    "fewer events, or raise --buffersize",
                    format_count(static_cast<int64_t>(stats.lost_events())), request.buffer_mb));
  }
  if (request.rundown && !stats.has_rundown()) {
    print_warning(
        "the trace has no rundown, so code from before it began has no names; hotprobe record takes the "
        "names "
        "first");
  }
}

void warn_of_silence(const eventpipe::StreamStats& stats, const providers::ProviderChoice& choice) {
  const auto is_silent = [&](const std::string& provider) { return stats.events_of(provider) == 0; };
  std::vector<std::string> in_profiles;
  for (const providers::ChosenProfile& profile : choice.profiles) {
    // One provider speaks for itself.
    if (profile.providers.size() == 1) continue;
    std::ranges::copy(profile.providers, std::back_inserter(in_profiles));
    if (std::ranges::all_of(profile.providers, is_silent))
      print_warning(
          fmt::format("the profile {} gave no event: nothing happened that it covers", profile.name));
  }
  for (const ipc::Provider& provider : choice.providers) {
    if (!is_silent(provider.name) || std::ranges::count(in_profiles, provider.name) > 0) continue;
    print_warning(fmt::format(
        "{} gave no event: nothing happened that those keywords and that level cover, or "
        "the process has no provider of exactly that name{}",
        providers::describe(provider), provider.keywords == 0 ? "; NAME:* asks for all keywords" : ""));
  }
}

Result<> convert_trace(const CollectedFile& trace, const CollectRequest& asked, files::Outputs& outputs) {
  bool has_samples = false;
  HP_CHECK(files::read_input(trace.path_for_reading(), std::nullopt, [&](profile::Recording&& chunk) {
    has_samples = has_samples || !chunk.samples.empty();
    return outputs.add(std::move(chunk));
  }));
  HP_CHECK(outputs.finish());
  if (!has_samples)
    print_warning(asked.converted_path + " has no samples; add --profile dotnet-sampled-thread-time");
  print_notice("Saved " + asked.converted_path);
  return {};
}

}  // namespace

Result<> collect(const Target& target, const CollectRequest& asked,
                 const std::function<Result<>(const Collected&)>& report) {
  providers::ProviderFlags flags = asked.providers;
  flags.wants_stacks = !asked.converted_path.empty();
  HP_TRY(providers::ProviderChoice choice, providers::choose_providers(flags));
  HP_TRY(events::StoppingEvent stop, events::StoppingEvent::parse(asked.stopping));
  HP_CHECK(check_is_collected(asked.stopping.provider, choice));
  for (const std::string& warning : choice.warnings) print_warning(warning);
  HP_TRY(files::Outputs converted,
         files::Outputs::open(
             std::vector<std::string>(asked.converted_path.empty() ? 0 : 1, asked.converted_path),
             {.live = false}));
  HP_TRY(CollectedFile file, CollectedFile::create(asked));
  HP_TRY(const Connection runtime, connect(target));
  if (flags.providers.empty() && flags.profiles.empty() && flags.clr_events.empty() && !flags.wants_stacks)
    offer_sampler(runtime, choice);
  if (const std::string advice = providers::mono_advice(choice.providers, runtime.info); !advice.empty())
    print_notice(advice);
  HP_TRY(ipc::TracingRequest request, make_tracing_request(asked, runtime, choice));
  eventpipe::TraceNames names(*runtime.endpoint, print_warning);
  if (request.rundown && !asked.force)
    HP_CHECK(names.prepare(request, runtime.info, runtime.command != nullptr));
  HP_CHECK(counters::warm_up(runtime.peer(), request.providers, asked.force, stop_requested));
  HP_TRY(const auto watch, guard_sampler(asked, runtime, request));
  HP_TRY(auto session, eventpipe::Session::start(*runtime.endpoint, request, answer_deadline()));
  request.buffer_mb = session.buffer_mb();
  HP_CHECK(runtime.resume());
  print_notice(fmt::format("Collecting from {}{}; Ctrl-C stops and saves.", runtime.description,
                           asked.length.describe()));
  Collector collector(session, file, asked.length, stop);
  HP_TRY(const Ending ending, collector.run(names, [&] {
    if (watch) watch->poll();
    return watch && !asked.force && !watch->pauses().harm().empty();
  }));
  if (watch) report_pauses(*watch, asked.force);
  if (stop.has_come()) print_notice("The stopping event has come.");

  const eventpipe::StreamStats& stats = collector.stats();
  if (eventpipe::asks_for_heap_walk(request.providers)) {
    print_notice(fmt::format("The heap dump paused the process for up to {}.",
                             format_duration(session.answer_ns() + session.stop_ns())));
  }
  runtime.report_command(ending == Ending::runtime_ended);
  // A runtime that exits in good order finishes the stream by itself.
  const bool partial = !stats.is_whole() || ending == Ending::abandoned;
  const std::string why =
      describe(ending == Ending::stopped ? Ending::runtime_ended : ending, *runtime.endpoint);
  if (stats.bytes() == 0) return fail("the runtime sent nothing: {}", why);
  if (partial && stats.status()) print_warning("the trace is partial: " + why);
  if (!partial && ending == Ending::runtime_ended && !runtime.command)
    print_notice("Ended early: " + why + ".");
  warn_of_gaps(stats, request);
  warn_of_silence(stats, choice);
  Collected collected{stats.bytes(),
                      stats.events(),
                      stats.lost_events(),
                      partial,
                      stats.has_rundown(),
                      request.buffer_mb,
                      watch ? watch->pauses() : eventpipe::Pauses()};
  for (const ipc::Provider& provider : request.providers)
    collected.providers.push_back({provider, stats.events_of(provider.name)});
  HP_CHECK(report(collected));
  if (!asked.converted_path.empty()) HP_CHECK(convert_trace(file, asked, converted));
  if (ending == Ending::unanswered) return runtime.endpoint->explain({.error_number = ETIMEDOUT});
  return {};
}

}  // namespace hotprobe::reach
