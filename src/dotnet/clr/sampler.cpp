#include "dotnet/clr/sampler.h"

#include <algorithm>
#include <cmath>

#include "dotnet/clr/attach.h"
#include "dotnet/clr/preflight.h"
#include "dotnet/clr/probe_link.h"
#include "dotnet/clr/ring_consumer.h"
#include "target/threads.h"

namespace hotprobe::dotnet::clr {
namespace {

using profile::Cleanup;
using profile::EndReason;

constexpr int64_t kSlowestPollNs = 100 * kMillisecond;
constexpr int64_t kLowRatePollNs = 500 * kMillisecond;
constexpr int64_t kFastestPollNs = 5 * kMillisecond;
constexpr int64_t kAnswerPollNs = 20 * kMillisecond;
constexpr int64_t kRenewLeaseNs = kSecond;
constexpr int64_t kSetUpNs = 3 * kSecond;
constexpr int64_t kNameTimeoutNs = 3 * kSecond;
constexpr int64_t kLastNamesNs = 300 * kMillisecond;
constexpr int64_t kSoonestDetachNs = 300 * kMillisecond;
constexpr int64_t kDetachNs = 6 * kSecond;
constexpr const char* kGarbageInRing = "the process wrote garbage into the probe's ring";

wire::Rates to_periods(profile::Rates rates) {
  const auto period = [](double hz) { return hz > 0 ? std::llround(kSecond / hz) : 0; };
  return {period(rates.cpu_hz), period(rates.wall_hz)};
}

uint64_t ring_bytes_for(const SamplerTarget& target, profile::Rates rates) {
  const double most_samples_hz = target.cpu_limit * rates.cpu_hz;
  if (rates.are_low()) return most_samples_hz <= 50 ? 512U << 10 : 1U << 20;
  return most_samples_hz > 400 ? 4U << 20 : 2U << 20;
}

wire::Command start_command(const SamplerTarget& target, profile::Rates rates, bool may_use_signal) {
  const auto main_stack = std::ranges::find(target.maps, "[stack]", &target::Mapping::path);
  return {.type = wire::CommandType::start,
          .rates = to_periods(rates),
          .ring_bytes = ring_bytes_for(target, rates),
          .main_stack_end = main_stack != target.maps.end() ? main_stack->end : 0,
          .may_use_signal = may_use_signal,
          .may_monitor_exceptions = target.runtime.major > 0 && target.runtime.major < 9};
}

Result<wire::Hello> await_hello(const target::Process& process, ProbeLink& link) {
  const Deadline deadline = Deadline::after(wire::kLeaseNs);
  uint32_t type = 0;
  std::string payload;
  for (int64_t pause_ns = 100 * kMicrosecond;; pause_ns = std::min(pause_ns * 2, kAnswerPollNs)) {
    const bool closed = link.is_closed();
    if (link.ring().read(type, payload) == wire::RingReader::Status::record) break;
    if (closed)
      return process.explain({.message = "the probe could not start; the process may be out of memory"});
    if (deadline.passed()) return target::no_answer_from(process);
    sleep_ns(pause_ns);
  }
  const auto record = decode_record(type, payload);
  const auto* hello = record ? std::get_if<wire::Hello>(&*record) : nullptr;
  if (hello == nullptr) return fail("process {} has written garbage into the probe's ring", process.pid());
  return *hello;
}

bool await_detach(const target::Process& process, const runtime::Runtime& runtime, int64_t sleep_first_ns) {
  const Deadline deadline = Deadline::after(kDetachNs);
  // Reading the mappings holds up the target a little, so not before there is any point in it.
  for (const Deadline soonest = Deadline::after(sleep_first_ns); !soonest.passed() && process.alive();) {
    sleep_ns(std::min(soonest.remaining_ns(), kAnswerPollNs));
  }
  for (int64_t pause_ns = kFastestPollNs; !deadline.passed();
       pause_ns = std::min(pause_ns * 3 / 2, kSlowestPollNs)) {
    const auto maps = process.maps();
    if (!process.alive() || (maps && !maps->empty() && !is_attached(runtime, *maps))) return true;
    if (pause_ns == kSlowestPollNs && target::is_held(process)) break;
    sleep_ns(pause_ns);
  }
  return false;
}

class Sampler : public profile::Source {
 public:
  Sampler(const SamplerTarget& target, Attachment attachment, ProbeLink link, const wire::Hello& hello,
          Readers readers, profile::Rates rates, bool has_signal, profile::RecordingBuilder& builder)
      : has_signal_(has_signal),
        rates_(rates),
        process_(target.process),
        runtime_(target.runtime),
        builder_(builder),
        attachment_(std::move(attachment)),
        link_(std::move(link)),
        consumer_(target, link_, hello, std::move(readers), builder) {}

  int64_t poll() override {
    const int64_t now_ns = unix_ns();
    if (now_ns - renewed_ns_ >= kRenewLeaseNs && link_.send(wire::CommandType::renew_lease))
      renewed_ns_ = now_ns;
    if (wanted_rates_ && link_.set_rates(*wanted_rates_)) wanted_rates_.reset();
    closed_ = closed_ || link_.is_closed();
    const uint64_t position = link_.ring().position();
    consumer_.consume(now_ns - kNameTimeoutNs);

    // Each wake-up costs more than the samples that it brings, so wait as long as the ring has room.
    const uint64_t bytes = link_.ring().position() - position;
    const int64_t elapsed_ns = now_ns - std::exchange(polled_ns_, now_ns);
    const double share = static_cast<double>(bytes + 1) / static_cast<double>(link_.ring_bytes());
    const double to_fill_a_sixth_ns = static_cast<double>(elapsed_ns) / (6 * share);
    interval_ns_ = std::max(
        kFastestPollNs, static_cast<int64_t>(std::min<double>(
                            to_fill_a_sixth_ns,
                            std::min(2 * interval_ns_, rates_.are_low() ? kLowRatePollNs : kSlowestPollNs))));
    return consumer_.is_waiting() ? std::min(interval_ns_, kAnswerPollNs) : interval_ns_;
  }

  // The user may set off what they want to see as soon as we say that sampling runs.
  void await_sampling() {
    const Deadline deadline = Deadline::after(kSetUpNs);
    for (int64_t pause_ns = 100 * kMicrosecond;
         link_.page().is_sampling == 0 && !closed_ && !deadline.passed();
         pause_ns = std::min(pause_ns * 2, kAnswerPollNs)) {
      sleep_ns(pause_ns);
      if (pause_ns == kAnswerPollNs) poll();
    }
  }

  profile::Interruption interruption() const override {
    if (consumer_.is_corrupt()) return {kGarbageInRing, EndReason::corrupt_data};
    if (consumer_.goodbye() == wire::Goodbye::Reason::lease_ended) {
      return {"the probe left, because hotprobe was stopped or stalled for more than 5 s",
              EndReason::stalled};
    }
    if (consumer_.goodbye() == wire::Goodbye::Reason::process_exits) return profile::Interruption::exited();
    if (consumer_.goodbye() == wire::Goodbye::Reason::signal_replaced)
      return {"the process took over SIGPROF"};
    return {closed_ ? "the process exited, or replaced its program" : ""};
  }

  void set_rates(profile::Rates rates) override {
    // The ring now fills faster than the last polls have seen.
    if (rates.cpu_hz > rates_.cpu_hz || rates.wall_hz > rates_.wall_hz) interval_ns_ = kFastestPollNs;
    wanted_rates_ = to_periods(rates_ = rates);
  }

  Result<> check_rates(profile::Rates rates) const override {
    return rates.cpu_hz > 0 && !has_signal_ ? signal_taken(process_) : Result<>();
  }

  std::vector<int> descriptors() const override {
    std::vector<int> fds = attachment_.journal->descriptors();
    fds.push_back(link_.fd());
    return fds;
  }

  void hand_over() override { attachment_.journal->leave(); }
  std::optional<profile::Cost> take_cost() override { return consumer_.take_cost(); }

  Cleanup stop(int64_t end_ns) override {
    consumer_.ignore_after(end_ns);
    await_last_names();
    link_.ask_to_leave();
    const Deadline soonest = Deadline::after(closed_ ? 0 : kSoonestDetachNs);
    consumer_.finish(end_ns, closed_);

    wait_until_closed(soonest);
    if (consumer_.goodbye() == wire::Goodbye::Reason::signal_replaced) {
      builder_.add_note(
          "the probe stays loaded, switched off, because the process's own SIGPROF handler may call ours");
      return Cleanup::inert_copy;
    }

    const bool detached = await_detach(process_, runtime_, soonest.remaining_ns());
    if (!process_.alive() || consumer_.goodbye() == wire::Goodbye::Reason::process_exits)
      return Cleanup::target_gone;
    if (detached && !closed_ && !consumer_.reaches_goodbye())
      builder_.chunk().set_interruption({kGarbageInRing, EndReason::corrupt_data});
    if (!attachment_.files_removed)
      builder_.add_note("a file named .hotprobe-* could not be removed from the target",
                        profile::NoteKind::unconfirmed_cleanup);
    if (!detached) {
      builder_.add_note("the probe leaves as soon as the process runs again; " +
                            target::no_answer_from(process_).error().message,
                        profile::NoteKind::unconfirmed_cleanup);
    }
    if (!detached || !attachment_.files_removed) return Cleanup::unconfirmed;
    return runtime_.musl ? Cleanup::inert_copy : Cleanup::verified;
  }

 private:
  // A slow target gets longer, for as long as it answers.
  void await_last_names() {
    const Deadline latest = Deadline::after(kNameTimeoutNs);
    Deadline silence = latest;
    std::optional<size_t> open;
    for (poll(); consumer_.is_waiting() && !closed_ && !latest.passed(); poll()) {
      if (std::exchange(open, consumer_.open_questions()) != consumer_.open_questions())
        silence = Deadline::after(kLastNamesNs);
      if (silence.passed()) return;
      sleep_ns(kMillisecond);
    }
  }

  // For the probe's last word.
  void wait_until_closed(Deadline deadline) {
    while (!link_.is_closed() && !deadline.passed()) sleep_ns(kMillisecond);
    consumer_.read_records();
  }

  bool has_signal_;
  profile::Rates rates_;
  const target::Process& process_;
  runtime::Runtime runtime_;
  profile::RecordingBuilder& builder_;
  Attachment attachment_;
  ProbeLink link_;
  RingConsumer consumer_;
  std::optional<wire::Rates> wanted_rates_;
  int64_t renewed_ns_ = 0;
  int64_t polled_ns_ = 0;
  int64_t interval_ns_ = kFastestPollNs;
  bool closed_ = false;
};

}  // namespace

Result<std::unique_ptr<profile::Source>> start_sampler(const SamplerTarget& target, profile::Rates rates,
                                                       profile::RecordingBuilder& builder) {
  const target::Process& process = target.process;
  HP_CHECK(check_profiling_allowed(process, target.runtime));
  HP_CHECK(check_not_attached(process, target.runtime, target.maps));
  HP_CHECK(check_thread_room(process));
  Result<> signal_free = check_signal_free(process);
  if (!signal_free) {
    // The handler may be that of a hotprobe which attached after the mappings were read.
    HP_TRY(const auto maps, process.maps());
    HP_CHECK(check_not_attached(process, target.runtime, maps));
    signal_free = check_signal_free(process);
  }
  if (target.needs_signal) HP_CHECK(signal_free);

  HP_TRY(Attachment attachment, attach(process, target.runtime, target.maps));
  if (!*attachment.journal)
    builder.add_note("no journal was kept, because the host has no writable folder for it");
  Readers readers{pdbs_of(process, target.maps, builder)};
  readers.context = std::make_unique<context::SampleContext>(
      process, target.runtime, readers.find_pdb, builder,
      ProbeLink::take_greeting(attachment.connection, Deadline::after(kSetUpNs)));
  HP_TRY(ProbeLink link, ProbeLink::start(std::move(attachment.connection),
                                          start_command(target, rates, signal_free.has_value()),
                                          readers.context->take_new_plan()));
  builder.chunk().start_ns = unix_ns();
  HP_TRY(const wire::Hello hello, await_hello(process, link));
  if (hello.signal_taken != 0) {
    // It was free a moment ago. If it stays taken after our probe has left, that was the application.
    link.ask_to_leave();
    if (target::Journal::find_owner(process) || !await_detach(process, target.runtime, kSoonestDetachNs)) {
      return already_attached(process);
    }
    return signal_taken(process);
  }
  auto sampler = std::make_unique<Sampler>(target, std::move(attachment), std::move(link), hello,
                                           std::move(readers), rates, signal_free.has_value(), builder);
  sampler->poll();
  sampler->await_sampling();
  return sampler;
}

}  // namespace hotprobe::dotnet::clr
