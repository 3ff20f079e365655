#include "cli/commands/call_sources.h"

#include <sys/resource.h>

#include <algorithm>

#include "analysis/sampled_calls.h"
#include "cli/targets/live_target.h"
#include "cli/terminal/messages.h"
#include "php/sampler.h"

namespace hotprobe::cli {
namespace {

constexpr int64_t kSearchNs = kSecond;
constexpr int64_t kChunkNs = 100 * kMillisecond;

class ExactCalls : public CallSource {
 public:
  ExactCalls(const CallSourceOptions& options, profile::CallNames& names, profile::CallSink& sink)
      : tracer_(options.trace, names, sink), all_(options.all) {}

  // Fails, with the reason to sample instead, unless the subject is now traced.
  Result<> add(const capture::Subject& subject) {
    if (subject.php() == nullptr) return fail("exact calls need PHP");
    HP_TRY(const bool traced, tracer_.add(subject.process.pid(), subject.describe()));
    if (traced) return {};
    return fail_with_fix("the hotprobe extension is not loaded",
                         "for every call with its arguments, install it: make php-extension");
  }

  bool run_briefly() override {
    if (all_ && next_search_.passed()) {
      if (const auto subjects = all_php_subjects()) {
        for (const capture::Subject& subject : *subjects) std::ignore = add(subject);
      }
      next_search_ = Deadline::after(kSearchNs);
    }
    if (const int64_t pause_ns = tracer_.poll(); pause_ns > 0) sleep_ns(pause_ns);
    return all_ || !tracer_.all_gone();
  }

  Result<> stop(bool drain) override {
    tracer_.stop(drain);
    return {};
  }

  std::vector<std::string> take_notes() override { return tracer_.take_notes(); }
  std::optional<int64_t> switch_ns() const override { return tracer_.switch_ns(); }

 private:
  php::trace::Tracer tracer_;
  bool all_;
  Deadline next_search_ = Deadline::after(kSearchNs);
};

class InferredCalls : public CallSource {
 public:
  explicit InferredCalls(int rate_hz) : rate_hz_(rate_hz) {}

  Result<> add(const capture::Subject& subject, const php::trace::Options& options, profile::CallNames& names,
               profile::CallSink& sink) {
    HP_TRY(auto capture,
           capture::Capture::start(subject, {.rates = {.wall_hz = static_cast<double>(rate_hz_)}}));
    const php::trace::Filter& filter = options.filter;
    const analysis::SampledCalls::Options selection{
        .selects_call =
            [&filter](const profile::Frame& frame) {
              const bool is_code = frame.kind == profile::FrameKind::script ||
                                   frame.kind == profile::FrameKind::managed ||
                                   frame.kind == profile::FrameKind::dynamic;
              return is_code &&
                     (filter.selects_call(frame.class_name, frame.function) ||
                      (frame.kind != profile::FrameKind::script && filter.selects_call("", frame.name())));
            },
        .selects_url = [&filter](std::string_view path) { return filter.selects_url(path); },
        .unreadable_marker = php::kChangingName,
        .max_depth = options.max_depth};
    targets_.push_back({std::move(capture), analysis::SampledCalls(selection, names, sink)});
    return {};
  }

  bool empty() const { return targets_.empty(); }

  bool run_briefly() override {
    // Several captures take turns, each for less than one period.
    const int64_t turn_ns = targets_.size() == 1 ? kChunkNs : resolution_ns() / std::ssize(targets_);
    for (const Deadline end = Deadline::after(kChunkNs);
         !end.passed() && !stop_requested() && any_running();) {
      for (Target& target : targets_)
        target.running =
            target.running && target.capture->run_until(Deadline::after(turn_ns), stop_requested);
    }
    for (Target& target : targets_) {
      if (target.running) target.calls.add(target.capture->cut());
    }
    return any_running();
  }

  Result<> stop(bool /*drain*/) override {
    Result<> result;
    for (Target& target : targets_) {
      const profile::Recording last = target.capture->stop();
      target.calls.add(last);
      target.calls.finish();
      if (last.cleanup == profile::Cleanup::unconfirmed)
        result = fail("could not confirm that process {} is as it was", last.processes.front().pid);
      if (!last.partial_reason.empty()) notes_.push_back("the trace ended early: " + last.partial_reason);
    }
    return result;
  }

  std::vector<std::string> take_notes() override {
    for (Target& target : targets_)
      std::ranges::move(target.capture->take_new_notes(), std::back_inserter(notes_));
    return std::exchange(notes_, {});
  }

  int64_t resolution_ns() const override { return kSecond / rate_hz_; }

 private:
  struct Target {
    std::unique_ptr<capture::Capture> capture;
    analysis::SampledCalls calls;
    bool running = true;
  };

  bool any_running() const { return std::ranges::any_of(targets_, &Target::running); }

  int rate_hz_;
  std::vector<Target> targets_;
  std::vector<std::string> notes_;
};

// Looking at a .NET process pauses it, and a pool has many stacks to read.
int suitable_rate_hz(const std::vector<capture::Subject>& subjects) {
  if (subjects.front().php() == nullptr) return 100;
  return subjects.size() > 1 || subjects.front().is_master() ? 500 : 1000;
}

// Each worker of a pool takes three.
void allow_many_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void warn_about(const capture::Subject& subject, std::string_view consequence, const Error& reason) {
  print_warning(fmt::format("process {} {}: {}{}{}", subject.process.pid(), consequence, reason.message,
                            reason.fix.empty() ? "" : "; ", reason.fix));
}

}  // namespace

Result<std::vector<capture::Subject>> all_php_subjects() {
  std::vector<capture::Subject> subjects;
  const size_t hidden = capture::for_each_subject([&](capture::Subject subject) {
    if (subject.php() != nullptr && !subject.master) subjects.push_back(std::move(subject));
  });
  if (!subjects.empty()) return subjects;
  return fail_with_fix("found no PHP process", hidden > 0 ? "those of other users need root" : "");
}

Result<std::unique_ptr<CallSource>> start_call_source(const std::vector<capture::Subject>& subjects,
                                                      const CallSourceOptions& options,
                                                      profile::CallNames& names, profile::CallSink& sink) {
  allow_many_descriptors();
  if (!options.sampled) {
    auto exact = std::make_unique<ExactCalls>(options, names, sink);
    std::vector<std::pair<const capture::Subject*, Error>> refusals;
    for (const capture::Subject& subject : subjects) {
      if (auto added = exact->add(subject); !added) refusals.emplace_back(&subject, std::move(added).error());
    }
    if (!options.all && !refusals.empty() && refusals.front().second.error_number == EWOULDBLOCK)
      return fail_with_fix(refusals.front().second.message, "stop that one, or add --sampled");
    // Exact and sampled figures must not end up in one table.
    const bool any_traced = refusals.size() < subjects.size();
    for (const auto& [subject, reason] : refusals) {
      if (subject->php() != nullptr)
        warn_about(*subject, any_traced ? "is left out" : "is only sampled", reason);
    }
    if (any_traced) return exact;
  }

  auto inferred =
      std::make_unique<InferredCalls>(options.rate_hz != 0 ? options.rate_hz : suitable_rate_hz(subjects));
  for (const capture::Subject& subject : subjects) {
    auto added = inferred->add(subject, options.trace, names, sink);
    if (!added && subjects.size() == 1) return Failure(std::move(added).error());
    if (!added) warn_about(subject, "is left out", added.error());
  }
  if (inferred->empty()) return fail("none of the PHP processes can be read");
  return inferred;
}

}  // namespace hotprobe::cli
