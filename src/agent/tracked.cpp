#include "agent/tracked.h"

#include <algorithm>

#include "agent/log.h"
#include "target/procfs.h"

namespace hotprobe::agent {
namespace {

// An attach has several waits of 5 s, and a detach one of 6 s.
constexpr int64_t kSilenceNs = 30 * kSecond;
constexpr int64_t kAttachNs = 300 * kMillisecond;
constexpr int64_t kHealthyNs = 600 * kSecond;
constexpr int64_t kBusyNs = 5 * kSecond;
// A process that has crashed lives on while its dump is written.
constexpr int64_t kCoreDumpNs = 60 * kSecond;
constexpr size_t kMessagesAtOnce = 16;
constexpr size_t kMaxReasonBytes = 1000;

std::string shortened(std::string_view text) {
  return valid_utf8(text.substr(0, kMaxReasonBytes));
}

}  // namespace

Tracked::Tracked(Found found, Shared& shared) : shared_(shared), status_{.found = std::move(found)} {}

int64_t Tracked::age_ns() const {
  return unix_ns() - target::unix_from_boot_ticks(found().start_ticks);
}

void Tracked::set_plan(Plan plan) {
  if (worker_ && (plan.service != status_.service || plan.labels != status_.labels))
    std::ignore = worker_->link().send(plan, 0);  // one that takes nothing is ended for its silence
  if (plan.events != status_.events || plan.rules != rules_) {
    if (worker_) stay_away(State::waiting, "its events or rules have changed");
    next_start_ = Deadline::after(0);
  }
  status_.service = std::move(plan.service);
  status_.labels = std::move(plan.labels);
  status_.events = std::move(plan.events);
  refusal_ = std::move(plan.refusal);
  rules_ = std::move(plan.rules);
}

void Tracked::pass_on_trigger() {
  if (worker_ && attached_ && !rules_.empty()) worker_->pass_on_trigger();
}

void Tracked::stay_away(State state, std::string reason) {
  if (worker_ && !std::exchange(leaving_, true)) worker_->ask_to_stop();
  set_state(state, std::move(reason));
}

bool Tracked::apply_refusals() {
  if (!refusal_.empty()) {
    stay_away(State::excluded, refusal_);
    return true;
  }
  const auto until_ns = shared_.deaths.paused_until(found(), unix_ns());
  if (until_ns) {
    stay_away(State::paused,
              fmt::format("it ended {} times within an hour while it was profiled, so it is left alone "
                          "until {} or until the agent restarts",
                          Deaths::kTolerated, format_iso8601(*until_ns)));
  }
  return until_ns.has_value();
}

void Tracked::start_worker() {
  started_ns_ = monotonic_ns();
  silence_ = Deadline::after(kSilenceNs);
  attached_ = leaving_ = false;
  delivered_ = 0;
  auto tally = Tally::create();
  if (!tally) return end_worker(Ending::failed, tally.error().message);
  taken_ = std::move(*tally);
  auto child = Child::start("worker", taken_->fd());
  if (!child) return end_worker(Ending::failed, child.error().message);
  worker_.emplace(std::move(*child));
  const Plan plan{status_.service, status_.labels, status_.events, "", rules_};
  Job job = make_job(shared_.config, found(), plan, untold_lost_);
  job.fired_ns = fired_ns_;
  // If it has died, its link says so next.
  std::ignore = worker_->link().send(job, 0);
  // One that has failed keeps its reason until it works.
  if (status_.state != State::lent && status_.state != State::failed) set_state(State::attaching, "");
}

bool Tracked::has_just_started() const {
  return worker_ && !attached_ && monotonic_ns() - started_ns_ < kAttachNs;
}

void Tracked::listen() {
  for (size_t count = 0; worker_ && count < kMessagesAtOnce; ++count) {
    auto message = worker_->link().receive<Report>();
    if (!message) return lose_worker("its worker " + worker_->describe_end());
    if (!*message) {
      if (silence_.passed()) lose_worker("its worker hung, and was ended");
      return;
    }
    silence_ = Deadline::after(shared_.config.sampling.interval_ns + kSilenceNs);
    handle(**message);
  }
}

void Tracked::handle(Report& message) {
  if (const auto* attached = std::get_if<report::Attached>(&message)) {
    attached_ = true;
    ++shared_.totals.attaches;
    status_.engine = shortened(attached->engine);
    status_.note.clear();
    if (!leaving_) set_state(State::profiling, "");
  } else if (const auto* note = std::get_if<report::Note>(&message)) {
    status_.note = shortened(note->text);
  } else if (const auto* fired = std::get_if<report::Fired>(&message)) {
    const watch::Firing& firing = fired->firing;
    fired_ns_[firing.rule.kind] = firing.time_ns;
    status_.note = shortened(fmt::format("{} fired: {}", firing.rule.text, firing.cause));
    log_line(fmt::format("pid {} ({}): {}", found().pid, status_.service, status_.note));
  } else if (auto* body = std::get_if<report::Body>(&message);
             body && std::to_underlying(body->format) < kFormatCount) {
    shared_.upload(body->format,
                   {.service = status_.service, .labels = status_.labels, .body = std::move(body->bytes)});
  } else if (const auto* chunk = std::get_if<report::Chunk>(&message)) {
    status_.samples += chunk->samples;
    shared_.totals.samples += chunk->samples;
    delivered_ += chunk->samples;
    untold_lost_ = 0;
    count_lost(chunk->lost);
    shared_.totals.cost_ns += chunk->cost_ns;
  } else if (const auto* end = std::get_if<report::End>(&message)) {
    end_worker(std::min(end->ending, Ending::failed), shortened(end->reason));
  }
}

void Tracked::count_lost(uint64_t samples) {
  status_.lost += samples;
  shared_.totals.lost_samples += samples;
}

void Tracked::lose_worker(const std::string& reason) {
  const uint64_t lost = std::max(taken_->get(), delivered_) - delivered_;
  count_lost(lost);
  untold_lost_ += lost;
  end_worker(Ending::failed, lost == 0 ? reason : fmt::format("{}; {} samples are lost", reason, lost));
}

void Tracked::end_worker(Ending ending, const std::string& reason) {
  worker_.reset();
  taken_.reset();
  const int64_t lasted_ns = monotonic_ns() - started_ns_;
  if (ending == Ending::finished || lasted_ns > kHealthyNs) backoff_.reset();
  switch (ending) {
    case Ending::finished:
      if (leaving_) return;
      return wait(shared_.config.period_ns - lasted_ns, State::waiting, "for its next window");
    case Ending::lent:
      return wait(kBusyNs, State::lent, reason);
    case Ending::exited:
      shared_.deaths.note(found(), unix_ns() - age_ns(), unix_ns());
      return wait(backoff_.next_ns(), State::waiting, reason);
    case Ending::failed:
      if (leaving_ && !attached_) return;
      ++shared_.totals.failures;
      if (attached_) dying_ = Deadline::after(kCoreDumpNs);
      return wait(backoff_.next_ns(), State::failed, reason);
  }
}

void Tracked::wait(int64_t duration_ns, State state, std::string reason) {
  next_start_ = Deadline::after(duration_ns);
  wait_state_ = state;
  wait_reason_ = std::move(reason);
  show_wait();
}

void Tracked::depart() {
  if (!worker_ && !dying_.passed()) shared_.deaths.note(found(), unix_ns() - age_ns(), unix_ns());
  stay_away(State::waiting, "the process has gone");
}

void Tracked::set_state(State state, std::string reason) {
  if (status_.state == state && status_.reason == reason) return;
  const bool in_routine = state == State::waiting || state == State::attaching || state == State::in_pool ||
                          (state == State::profiling && shared_.config.period_ns > 0 && status_.samples > 0);
  status_.state = state;
  status_.reason = std::move(reason);
  if (in_routine) return;
  log_line(fmt::format("pid {} ({}): {}{}{}", found().pid, status_.service,
                       kStateNames[std::to_underlying(state)], status_.reason.empty() ? "" : ": ",
                       status_.reason));
}

}  // namespace hotprobe::agent
