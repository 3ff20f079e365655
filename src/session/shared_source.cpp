#include "session/shared_source.h"

#include "base/stop_signals.h"
#include "session/replay.h"
#include "session/session.h"
#include "target/journal.h"
#include "target/threads.h"

namespace hotprobe::session {
namespace {

// Both are longer than an attach or a detach of the hotprobe at the other end.
constexpr int64_t kWelcomeNs = 12 * kSecond;
constexpr int64_t kFarewellNs = 10 * kSecond;
constexpr int kAttempts = 4;
// A session that keeps ending is not started for ever.
constexpr int64_t kBetweenTakeOversNs = 2 * kSecond;
constexpr const char* kLostSession =
    "the session that it shared with another hotprobe was killed, or this one stalled";

bool is_stopped(pid_t pid) {
  const auto process = target::Process::open(pid);
  return process && target::is_held(*process);
}

class SharedSource : public profile::Source {
 public:
  SharedSource(runtime::Engine engine, const runtime::Context& context)
      : engine_(std::move(engine)), context_(context), rates_(context.options.rates) {}

  Result<> start() {
    HP_CHECK(join_or_start(context_.builder));
    if (channel_) context_.builder.chunk().start_ns = unix_ns();
    return {};
  }

  int64_t poll() override {
    if (own_) {
      const int64_t delay_ns = own_->source->poll();
      if (auto guest = listener_ && !stop_requested() ? listener_->admit(*own_->source) : std::nullopt)
        std::ignore = share(std::move(guest));
      return own_ ? delay_ns : 0;
    }
    if (channel_ && (!take_batches() || silence_.passed()) && !interruption_) take_over();
    if (channel_ && next_renewal_.passed()) renew();
    return next_renewal_.remaining_ns() + kMillisecond;
  }

  int wake_fd() const override {
    if (own_) return listener_ ? listener_->fd() : -1;
    return channel_ ? channel_->fd() : -1;
  }

  profile::Interruption interruption() const override {
    return own_ ? own_->source->interruption() : interruption_;
  }

  void set_rates(profile::Rates rates) override {
    rates_ = rates;
    if (own_) own_->source->set_rates(own_->rates = rates);
    if (channel_) renew();
  }

  std::optional<profile::Cost> take_cost() override {
    return own_ ? own_->source->take_cost() : std::exchange(cost_, {});
  }

  profile::Cleanup stop(int64_t end_ns) override {
    if (own_) {
      const profile::Cleanup cleanup = own_->source->stop(end_ns);
      listener_.reset();  // saving and uploading may take long, and nobody would answer a caller
      return cleanup;
    }
    if (replay_) replay_->ignore_after(end_ns);
    if (channel_) {
      channel_->queue(Kind::leave);
      std::ignore = channel_->flush();
      for (const Deadline end = Deadline::after(kFarewellNs); take_batches() && !end.passed();)
        wait_readable(channel_->fd(), end);
    }
    profile::RecordingBuilder& builder = context_.builder;
    builder.stop_observing(std::min(end_ns, covered_ns_));
    if (!context_.subject.process.alive()) return profile::Cleanup::target_gone;
    if (cleanup_ == profile::Cleanup::not_checked && covered_ns_ < end_ns - kMillisecond) {
      builder.add_note(fmt::format("samples are missing for the last {}, because their names came too late",
                                   format_duration(end_ns - covered_ns_)));
    }
    if (cleanup_ == profile::Cleanup::not_checked)
      builder.add_note("the probe stays for another hotprobe; the last one to leave removes it");
    if (!cleanup_) builder.chunk().set_interruption({kLostSession, profile::EndReason::stalled});
    return cleanup_.value_or(profile::Cleanup::not_checked);
  }

 private:
  // Sets the channel, or starts the engine with that builder.
  Result<> join_or_start(profile::RecordingBuilder& builder) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      auto listener = Listener::open(context_.subject);
      if (listener) listener_.emplace(std::move(*listener));
      if (listener || listener.error().error_number != EADDRINUSE) break;
      const Result<> joined = join();
      if (joined || joined.error().kind == ErrorKind::timed_out) break;
      // Else the session has just ended.
      if (joined.error().error_number != ECONNRESET) return joined;
    }
    if (channel_) return {};
    runtime::Options options = context_.options;
    options.rates = rates_;
    HP_TRY(auto source,
           engine_.start({context_.subject, context_.cgroup, options, builder, context_.refusal}));
    own_.emplace(context_.subject.process, builder, std::move(source), rates_);
    return {};
  }

  Result<> join() {
    std::optional<Call> call = call_session(context_.subject.process);
    if (!call) return fail_with_code(ECONNRESET, "the session has ended");
    call->channel.queue(Kind::request,
                        bytes_of(Request{.proof = proof_of_access(context_.subject), .rates = rates_}));
    for (const Deadline end = Deadline::after(kWelcomeNs);;) {
      const auto answer = call->channel.await(Deadline::after(kSecond));
      if (answer && Kind{answer->kind} == Kind::refusal) return Failure(decode_refusal(answer->bytes));
      if (answer) break;
      if (answer.error().kind != ErrorKind::timed_out || end.passed() || stop_requested() ||
          is_stopped(call->host))
        return Failure(answer.error());
    }
    subscribe(std::move(call->channel), unix_ns());
    return {};
  }

  Result<> share(std::optional<Guest> guest) {
    if (!listener_) return fail("the state folder cannot be written");
    cost_ = own_->source->take_cost().value_or(profile::Cost());
    HP_TRY(framing::Channel channel, start_session(*own_, listener_, std::move(guest)));
    own_.reset();
    subscribe(std::move(channel), 0);
    return {};
  }

  void subscribe(framing::Channel channel, int64_t start_ns) {
    channel_.emplace(std::move(channel));
    replay_.emplace(context_.builder, start_ns, monotonic_ns());
    cover_until(context_.builder.observed_until(unix_ns()));
    silence_ = Deadline::after(kFarewellNs);
    cleanup_.reset();
  }

  void cover_until(int64_t time_ns) { context_.builder.await_observations(covered_ns_ = time_ns); }

  void renew() {
    channel_->queue(Kind::rates, bytes_of(rates_));
    std::ignore = channel_->flush();
    next_renewal_ = Deadline::after(kRenewalNs);
  }

  // False once there will be no more.
  bool take_batches() {
    while (!cleanup_) {
      const auto frame = channel_->receive();
      if (!frame || !*frame) return frame.has_value();
      silence_ = Deadline::after(kFarewellNs);
      if (Kind{(*frame)->kind} != Kind::batch) continue;
      Result<Batch> batch = decode_batch((*frame)->bytes);
      if (!batch) {
        interruption_ = {"a shared session sent garbage: " + batch.error().message,
                         profile::EndReason::corrupt_data};
        return false;
      }
      const profile::Recording& chunk = batch->chunk;
      cover_until(chunk.end_ns + unix_from_monotonic(0) - batch->header.clock_offset_ns);
      if (batch->header.is_last != 0) cleanup_ = chunk.cleanup;
      if (!chunk.partial_reason.empty())
        context_.builder.chunk().set_interruption(interruption_ = {chunk.partial_reason, chunk.end_reason});
      cost_ += replay_->add(std::move(*batch), rates_);
    }
    return false;
  }

  // After the session was killed, or has dropped us for being slow.
  void take_over() {
    channel_.reset();
    if (stop_requested() || !context_.subject.process.alive()) return;
    const int64_t gap_start_ns = covered_ns_;
    context_.builder.stop_observing(gap_start_ns);
    target::Journal::remove_leftovers(context_.subject.process);
    // The engine gets a builder of its own, because ours has the threads already.
    profile::RecordingBuilder builder(unix_ns(), "", {}, context_.builder.chunk().processes.front());
    Result<> resumed = next_take_over_.passed() ? join_or_start(builder) : fail("it keeps ending");
    if (own_) resumed = share(std::nullopt);
    own_.reset();
    next_take_over_ = Deadline::after(kBetweenTakeOversNs);
    if (!resumed) {
      listener_.reset();
      interruption_ = {fmt::format("{}: {}", kLostSession, resumed.error().message)};
      return;
    }
    context_.builder.add_note(fmt::format("samples are missing for {}: {}",
                                          format_duration(unix_ns() - gap_start_ns), kLostSession));
  }

  runtime::Engine engine_;
  runtime::Context context_;
  profile::Rates rates_;
  // While the engine runs here. The listener goes last, so that a caller then finds the process free.
  std::optional<Listener> listener_;
  std::optional<Running> own_;
  // While it runs in a session.
  std::optional<framing::Channel> channel_;
  std::optional<Replay> replay_;
  profile::Cost cost_;
  int64_t covered_ns_ = 0;
  std::optional<profile::Cleanup> cleanup_;  // from the last batch
  profile::Interruption interruption_;
  Deadline next_renewal_ = Deadline::after(kRenewalNs);
  Deadline silence_ = Deadline::after(0);
  Deadline next_take_over_ = Deadline::after(0);
};

}  // namespace

Result<std::unique_ptr<profile::Source>> start_shared(const runtime::Engine& engine,
                                                      const runtime::Context& context) {
  auto source = std::make_unique<SharedSource>(engine, context);
  HP_CHECK(source->start());
  return source;
}

}  // namespace hotprobe::session
