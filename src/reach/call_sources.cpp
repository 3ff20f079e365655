#include "reach/call_sources.h"

#include <sys/resource.h>

#include <algorithm>

#include "analysis/sampled_calls.h"
#include "base/messages.h"
#include "base/stop_signals.h"
#include "capture/find.h"
#include "capture/own_command.h"
#include "files/runtime_tables.h"
#include "php/driver.h"
#include "php/pool.h"
#include "php/sampler.h"
#include "php/threads.h"
#include "php/trace/extension.h"
#include "reach/drivers.h"
#include "reach/process.h"
#include "target/orphans.h"

namespace hotprobe::reach {
namespace {

constexpr int64_t kSearchNs = kSecond;
constexpr int64_t kStartupNs = 5 * kSecond;
constexpr int64_t kReapNs = 50 * kMillisecond;
constexpr int64_t kCallChunkNs = 100 * kMillisecond;

void warn_about(pid_t pid, std::string_view consequence, const Error& reason) {
  print_warning(fmt::format("process {} {}: {}{}{}", pid, consequence, reason.message,
                            reason.fix.empty() ? "" : "; ", reason.fix));
}

// Whether it has loaded all its extensions, or is gone.
bool is_past_startup(pid_t pid) {
  const auto subject = capture::examine(all_drivers(), pid);
  if (!subject || php::runtime_of(*subject) == nullptr) return true;
  const php::Runtime& runtime = *php::runtime_of(*subject);
  const std::vector<pid_t> members = php::list_members(subject->process, runtime, subject->is_master());
  if (std::ranges::any_of(members, [&](pid_t member) { return member != pid; })) return true;
  const auto layout = php::check_readable(subject->process, runtime);
  if (!layout) return true;
  php::ProcessMemory memory(pid);
  return std::ranges::any_of(php::ThreadFinder().find(subject->process, runtime), [&](const auto& thread) {
    char is_active = 0;
    const php::Range flag{thread.globals.executor + (*layout)->executor_active, 1};
    return memory.copy({&flag, 1}, &is_active) == 1 && is_active != 0;
  });
}

// A PHP that is still starting does not show yet whether it has the extension. If so, it comes to the gate.
std::vector<php::trace::Gate::Visitor> await_startup(pid_t pid, php::trace::Gate& gate) {
  std::vector<php::trace::Gate::Visitor> visitors;
  for (const Deadline end = Deadline::after(kStartupNs); !end.passed() && !stop_requested();
       sleep_ns(kMillisecond)) {
    if (auto visitor = gate.next_visitor()) {
      visitors.push_back(std::move(*visitor));
      if (visitors.back().pid == pid) break;
    } else if (is_past_startup(pid)) {
      break;
    }
  }
  return visitors;
}

class ExactCalls : public CallSource {
 public:
  ExactCalls(StartedCommand* command, const CallSourceOptions& options, const CallConsumer& consumer)
      : tracer_(options.trace, consumer.names, consumer.sink, consumer.secrets),
        command_(command),
        all_(options.all) {}

  // Fails, with the reason to sample instead, unless the subject is now traced.
  Result<> add(const runtime::Subject& subject) {
    const php::Runtime* runtime = php::runtime_of(subject);
    HP_TRY(const bool traced, tracer_.add(subject.process.pid(), subject.describe(),
                                          runtime != nullptr && runtime->leads_programs));
    if (traced) return {};
    return php::trace::fail_without_extension();
  }

  void admit(const php::trace::Gate::Visitor& visitor) {
    const Result<runtime::Subject> subject = capture::examine(all_drivers(), visitor.pid);
    if (const Result<> added = subject ? add(*subject) : Failure(subject.error()); !added)
      warn_about(visitor.pid, "is left out", added.error());
  }

  void await_switch() const { tracer_.await_switch(); }

  bool run_briefly() override {
    if (all_ && next_search_.passed()) {
      if (const auto subjects = all_php_subjects()) {
        for (const runtime::Subject& subject : *subjects) std::ignore = add(subject);
      }
      next_search_ = Deadline::after(kSearchNs);
    }
    const bool had_visitor = command_ != nullptr && admit_next();
    if (next_reaping_.passed()) {
      target::list_orphans();
      next_reaping_ = Deadline::after(kReapNs);
    }
    if (const int64_t pause_ns = tracer_.poll(); pause_ns > 0 && !had_visitor) sleep_ns(pause_ns);
    return all_ || !tracer_.all_gone() ||
           (command_ != nullptr && (!command_->launch.exit_status() || orphans_.goes_on()));
  }

  Result<> stop(bool drain) override {
    if (command_ != nullptr) command_->gate.reset();
    tracer_.stop(drain);
    return {};
  }

  std::vector<std::string> take_notes() override { return tracer_.take_notes(); }
  std::optional<int64_t> switch_ns() const override { return tracer_.switch_ns(); }
  uint64_t missed_forks() const override { return tracer_.missed_forks(); }

  std::string partial_reason() const override {
    if (missed_forks() == 0) return "";
    return "forks ended or lost their parent before they were found; under -- COMMAND each waits until it is";
  }

  std::string advice_on_drops() const override {
    return CallSource::advice_on_drops() +
           (tracer_.was_short_of_memory()
                ? ". The target has little memory left, so few calls could wait in it"
                : "");
  }

 private:
  bool admit_next() {
    const auto visitor = command_->gate->next_visitor();
    if (visitor) admit(*visitor);
    return visitor.has_value();
  }

  php::trace::Tracer tracer_;
  StartedCommand* command_;
  bool all_;
  Deadline next_search_ = Deadline::after(kSearchNs);
  Deadline next_reaping_ = Deadline::after(kReapNs);
  capture::OrphanWatch orphans_{all_drivers()};
};

class InferredCalls : public CallSource {
 public:
  explicit InferredCalls(int rate_hz) : rate_hz_(rate_hz) {}

  Result<> add(const runtime::Subject& subject, const php::trace::Options& options, profile::CallNames& names,
               profile::CallSink& sink) {
    HP_TRY(auto capture,
           capture::Capture::start(
               subject, {.rates = {.wall_hz = static_cast<double>(rate_hz_)}, .whole_paths = true}));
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
    targets_.push_back(
        {std::move(capture), analysis::SampledCalls(files::frame_rules(), selection, names, sink)});
    return {};
  }

  bool empty() const { return targets_.empty(); }

  bool run_briefly() override {
    // Several captures take turns, each for less than one period.
    const int64_t turn_ns = targets_.size() == 1 ? kCallChunkNs : resolution_ns() / std::ssize(targets_);
    for (const Deadline end = Deadline::after(kCallChunkNs);
         !end.passed() && !stop_requested() && any_running();) {
      for (Sampled& target : targets_)
        target.running =
            target.running && target.capture->run_until(Deadline::after(turn_ns), stop_requested);
    }
    for (Sampled& target : targets_) {
      if (target.running) target.calls.add(target.capture->cut());
    }
    return any_running();
  }

  Result<> stop(bool /*drain*/) override {
    Result<> result;
    for (Sampled& target : targets_) {
      const profile::Recording last = target.capture->stop();
      target.calls.add(last);
      target.calls.finish();
      if (result) result = check_left_clean(last);
      if (!last.partial_reason.empty()) notes_.push_back("the trace ended early: " + last.partial_reason);
    }
    return result;
  }

  std::vector<std::string> take_notes() override {
    for (Sampled& target : targets_)
      std::ranges::move(target.capture->take_new_notes(), std::back_inserter(notes_));
    return std::exchange(notes_, {});
  }

  int64_t resolution_ns() const override { return kSecond / rate_hz_; }

 private:
  struct Sampled {
    std::unique_ptr<capture::Capture> capture;
    analysis::SampledCalls calls;
    bool running = true;
  };

  bool any_running() const { return std::ranges::any_of(targets_, &Sampled::running); }

  int rate_hz_;
  std::vector<Sampled> targets_;
  std::vector<std::string> notes_;
};

// Looking at a .NET process pauses it, and a pool has many stacks to read.
int suitable_rate_hz(const std::vector<runtime::Subject>& subjects) {
  if (php::runtime_of(subjects.front()) == nullptr) return 100;
  return subjects.size() > 1 || is_pool(subjects.front()) ? 500 : 1000;
}

// Each worker of a pool takes three.
void allow_many_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Null, after a warning, if the subjects have to be sampled.
Result<std::unique_ptr<CallSource>> start_exact_calls(const std::vector<runtime::Subject>& subjects,
                                                      StartedCommand* command,
                                                      const CallSourceOptions& options,
                                                      const CallConsumer& consumer) {
  if (php::runtime_of(subjects.front()) == nullptr) return nullptr;
  const auto visitors = command != nullptr ? await_startup(subjects.front().process.pid(), *command->gate)
                                           : std::vector<php::trace::Gate::Visitor>();
  auto exact = std::make_unique<ExactCalls>(command, options, consumer);
  std::vector<std::pair<pid_t, Error>> refusals;
  for (const runtime::Subject& subject : subjects) {
    if (auto added = exact->add(subject); !added)
      refusals.emplace_back(subject.process.pid(), std::move(added).error());
  }
  if (!options.all && !refusals.empty() && refusals.front().second.error_number == EWOULDBLOCK)
    return fail_with_fix(refusals.front().second.message, "stop that one, or add --sampled");
  // Exact and sampled figures must not end up in one table.
  const bool any_traced = refusals.size() < subjects.size();
  for (const auto& [pid, reason] : refusals)
    warn_about(pid, any_traced ? "is left out" : "is only sampled", reason);
  if (!any_traced) return nullptr;
  for (const php::trace::Gate::Visitor& visitor : visitors) exact->admit(visitor);
  if (command == nullptr) exact->await_switch();
  return exact;
}

}  // namespace

bool is_pool(const runtime::Subject& subject) {
  return subject.is_master() ||
         (php::runtime_of(subject) != nullptr &&
          php::list_members(subject.process, *php::runtime_of(subject), false).size() > 1);
}

Result<std::vector<runtime::Subject>> all_php_subjects() {
  std::vector<runtime::Subject> subjects;
  const size_t hidden = capture::for_each_subject(all_drivers(), [&](runtime::Subject subject) {
    if (php::runtime_of(subject) != nullptr && !subject.master) subjects.push_back(std::move(subject));
  });
  if (!subjects.empty()) return subjects;
  return fail_with_fix("found no PHP process", hidden > 0 ? "those of other users need root" : "");
}

Result<std::unique_ptr<CallSource>> start_call_source(std::vector<runtime::Subject>& subjects,
                                                      StartedCommand* command,
                                                      const CallSourceOptions& options,
                                                      const CallConsumer& consumer) {
  allow_many_descriptors();
  if (!options.sampled) {
    HP_TRY(auto exact, start_exact_calls(subjects, command, options, consumer));
    if (exact) return exact;
  }
  if (command != nullptr) command->gate.reset();

  auto inferred =
      std::make_unique<InferredCalls>(options.rate_hz != 0 ? options.rate_hz : suitable_rate_hz(subjects));
  if (command != nullptr)
    subjects.front() = capture::with_later_runs(std::move(subjects.front()), command->launch.pid());
  for (const runtime::Subject& subject : subjects) {
    auto added = inferred->add(subject, options.trace, consumer.names, consumer.sink);
    if (!added && subjects.size() == 1) return Failure(std::move(added).error());
    if (!added) warn_about(subject.process.pid(), "is left out", added.error());
  }
  if (inferred->empty()) return fail("none of the PHP processes can be read");
  return inferred;
}

}  // namespace hotprobe::reach
