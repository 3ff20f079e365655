#include "reach/inquiry.h"

#include <unistd.h>

#include <algorithm>

#include "base/stop_signals.h"
#include "base/text.h"
#include "capture/find.h"
#include "files/runtime_tables.h"
#include "profile/runtime_spans.h"
#include "reach/drivers.h"
#include "reach/sampling.h"
#include "target/children.h"
#include "watch/close_looks.h"

namespace hotprobe::reach {
namespace {

constexpr profile::Rates kInquiryRates{.cpu_hz = 99, .wall_hz = 20};
// Looks from outside cost the target nothing, and short waits need many.
constexpr profile::Rates kRatesFromOutside{.cpu_hz = 99, .wall_hz = 99};
constexpr double kInquiryOverhead = 0.03;
constexpr int64_t kInquirySteps = 8;
constexpr int64_t kLongestStepNs = 10 * kSecond;
constexpr uint64_t kSuspectGainBytes = 2 << 20;
constexpr double kSuspectThrowsPerSecond = 50;

// A thousand a second can take too little CPU time for any sample to meet one.
bool throws_often(const profile::Recording& chunk) {
  double throws = 0;
  for (const profile::Counter& counter : chunk.counters) {
    if (counter.name == profile::kThrowsCounter) throws += counter.value;
  }
  return throws * kSecond > kSuspectThrowsPerSecond * static_cast<double>(chunk.end_ns - chunk.start_ns);
}

// These cost the target more, and need the list of its code.
runtime::Events events_for(const analysis::Summary& summary, bool has_thrown_often) {
  const analysis::MemoryCourse& memory = summary.memory();
  const auto& reasons = summary.gc().by_reason();
  const bool collects_much = summary.gc().total().pause_ns > summary.duration_ns() / 20 ||
                             reasons.contains(profile::kLargeAllocationReason);
  const bool keeps_much =
      memory.live_heap().gain() >= kSuspectGainBytes || memory.promoted_bytes() >= 2 * kSuspectGainBytes;
  return {.alloc = collects_much || keeps_much,
          .exception = has_thrown_often || summary.ledger().total(analysis::Expense::throwing).samples > 0,
          .memory = memory.part(profile::kNativeHeap).gain() >= kSuspectGainBytes};
}

// An await leaves no sample, so only searches can give such a finding its line.
bool lacks_line(const analysis::Summary& summary) {
  return std::ranges::any_of(summary.findings(), [](const analysis::Finding& finding) {
    return !finding.site.endpoint.empty() && finding.site.method.empty();
  });
}

// A launcher, such as that of a .NET tool, looks healthy whatever its program does.
std::optional<std::string> note_on_busier_child(const runtime::Subject& subject) {
  if (subject.driver->follows_commands && target::parent_of(subject.process) == getpid()) return std::nullopt;
  for (const pid_t pid : target::descendants_of(subject.process.pid())) {
    if (target::is_fork(pid)) continue;
    const auto child = capture::examine(all_drivers(), pid);
    if (child && !child->master && child->process.cpu_time_ns() > subject.process.cpu_time_ns())
      return fmt::format(
          "it has started process {} ({}), which has used more CPU and was not looked at. "
          "Fix: ask about that one",
          pid, printable(child->short_name()));
  }
  return std::nullopt;
}

class Inquiry {
 public:
  Inquiry(Sampling& sampling, const InquiryRequest& request, const Listener<InquiryRequest>& answer)
      : sampling_(sampling),
        request_(request),
        answer_(answer),
        looks_(sampling.subject(), files::frame_rules(), request.own) {}

  Result<> run() {
    const Deadline end = Deadline::after(request_.duration_ns);
    const int64_t step_ns = std::min(request_.duration_ns / kInquirySteps, kLongestStepNs);
    const auto cancelled = [&] {
      looks_.tend(is_searching_hard_ ? 0.5 : 0.05, is_searching_hard_ ? 0 : step_ns);
      return stop_requested() || !taken_ || !answer_.wants_more();
    };
    sampling_.pump(request_.duration_ns, step_ns, cancelled, [&](profile::Recording chunk) {
      store(std::move(chunk));
      looks_.look_at_locks(summary_, sampling_);
      is_searching_hard_ = lacks_line(summary_);
      if (end.remaining_ns() > request_.duration_ns / 4) look_closer();
    });
    const auto child_note =
        sampling_.subject() != nullptr ? note_on_busier_child(*sampling_.subject()) : std::nullopt;
    profile::Recording last = sampling_.stop();
    if (child_note) last.notes.emplace_back(*child_note);
    if (sampling_.subject() == nullptr && !request_.may_pause) {
      last.notes.emplace_back(
          "there are no stacks of threads: only the runtime's own sampler reaches this process, and it "
          "pauses it. "
          "Fix: --sampler");
    }
    store(std::move(last));
    return taken_ ? sampling_.verdict() : taken_;
  }

 private:
  void store(profile::Recording chunk) {
    looks_.add_to(chunk);
    summary_.add(chunk);
    has_thrown_often_ = has_thrown_often_ || throws_often(chunk);
    if (taken_) taken_ = answer_(std::move(chunk));
  }

  void look_closer() {
    const runtime::Events wanted = events_for(summary_, has_thrown_often_);
    runtime::Events added;
    for (const auto kind : {&runtime::Events::alloc, &runtime::Events::exception, &runtime::Events::memory})
      added.*kind = wanted.*kind && !std::exchange(closer_.*kind, true);
    if (taken_ && sampling_.capture() != nullptr) taken_ = sampling_.capture()->add_events(added);
  }

  Sampling& sampling_;
  const InquiryRequest& request_;
  const Listener<InquiryRequest>& answer_;
  watch::CloseLooks looks_;
  analysis::Summary summary_{files::frame_rules(), {.detail = analysis::CallTree::Detail::lines}};
  runtime::Events closer_;  // that have been added
  bool is_searching_hard_ = false;
  bool has_thrown_often_ = false;
  Result<> taken_;
};

}  // namespace

Result<> serve(const Target& target, const InquiryRequest& request, const Listener<InquiryRequest>& answer) {
  const SampleRequest sample{.options = {.rates = kInquiryRates,
                                         .events = {.gc = true, .requests = true, .throws = true},
                                         .max_overhead = kInquiryOverhead,
                                         .takes_what_works = true,
                                         .vitals = runtime::Vitals::split,
                                         .routes = request.routes,
                                         .own = request.own},
                             .may_pause = request.may_pause};
  HP_TRY(const auto sampling, start_sampling(target, sample));
  if (const runtime::Subject* subject = sampling->subject();
      subject != nullptr && subject->driver->footprint_bytes == 0)
    sampling->capture()->set_rates(kRatesFromOutside);
  HP_CHECK(answer(Reached{sampling->description()}));
  return Inquiry(*sampling, request, answer).run();
}

}  // namespace hotprobe::reach
