#include "agent/sender.h"

#include <algorithm>

#include "agent/log.h"
#include "agent/thread.h"
#include "formats/pyroscope.h"

namespace hotprobe::agent {
namespace {

using Kind = server::UploadOutcome::Kind;

// It fills only while requests wait for their time-outs.
constexpr size_t kMaxQueuedBytes = size_t{16} << 20;
constexpr size_t kUploadsAtOnce = 4;
constexpr int64_t kLongestRetryAfterNs = 300 * kSecond;
constexpr int64_t kIdleNs = 3600 * kSecond;

// The counters end with the agent, and the spool may go with its pod.
void log_undelivered(const DestinationStatus& last) {
  uint64_t dropped = 0;
  for (const uint64_t count : last.dropped) dropped += count;
  if (last.spooled == 0 && dropped == 0) return;
  log_line(fmt::format("uploads to {}: {} stay in the spool, and {} were dropped", last.url, last.spooled,
                       dropped));
}

}  // namespace

Sender::Sender(const Destination& destination, Spool spool)
    : format_(destination.format),
      spool_(std::move(spool)),
      queue_(kMaxQueuedBytes),
      status_{.name = std::string(to_string(destination.format)), .url = destination.url->text()} {}

Result<std::unique_ptr<Sender>> Sender::start(const Config& config, const Destination& destination) {
  const auto sharers =
      std::ranges::count_if(config.destinations, [](const Destination& to) { return to.url.has_value(); });
  HP_TRY(Spool spool, Spool::open(fmt::format("{}/{}", config.spool, to_string(destination.format)),
                                  config.spool_bytes / sharers));
  std::unique_ptr<Sender> sender(new Sender(destination, std::move(spool)));
  Sender* self = sender.get();
  while (self->idle_transports_.size() < kUploadsAtOnce) {
    HP_TRY(self->idle_transports_.emplace_back(),
           make_transport(destination, config, [self] { return self->is_out_of_time(); }));
  }
  self->publish_spool();
  while (self->threads_.size() < kUploadsAtOnce)
    self->threads_.push_back(start_thread([self] { self->run(); }));
  return sender;
}

Sender::~Sender() {
  if (finish_ns_ == INT64_MAX) finish_by(Deadline::after(0));
}

void Sender::add(Upload upload) {
  upload.time_ns = last_time_ns_ = std::max(unix_ns(), last_time_ns_ + 1);
  const size_t bytes = upload.body.size();
  if (!queue_.push(std::move(upload), bytes)) drop(Drop::queue_full);
}

void Sender::finish_by(Deadline deadline) {
  finish_ns_ = monotonic_ns() + deadline.remaining_ns();
  queue_.close();
}

DestinationStatus Sender::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

// New uploads go first, so that a backlog does not delay what is happening now.
void Sender::run() {
  for (Turn turn(turn_);; publish_spool()) {
    const bool finishing = finish_ns_ != INT64_MAX;
    // The spool may go with the pod, so a server that has just come back gets its chance.
    const bool is_quiet = idle_transports_.size() == kUploadsAtOnce;
    if (finishing && is_quiet && !std::exchange(had_last_try_, true)) pause_ = Deadline::after(0);
    const auto has_backlog = [&] { return spool_.count() > 0 && !is_sending_spooled_; };
    const int64_t wait_ns = has_backlog() ? pause_.remaining_ns() : kIdleNs;
    turn.unlock();
    const auto fresh = queue_.pop(wait_ns);
    turn.lock();
    if (fresh) {
      if (!pause_.passed() || is_out_of_time() || !send(*fresh, turn)) keep(*fresh);
    } else if (has_backlog() && pause_.passed() && !is_out_of_time()) {
      is_sending_spooled_ = true;
      send_spooled(turn);
      is_sending_spooled_ = false;
    } else if (finishing) {
      if (++finished_ == kUploadsAtOnce) log_undelivered(status());
      return;
    }
  }
}

// It goes round, so that one upload that always fails does not hold back the others.
void Sender::send_spooled(Turn& turn) {
  const auto upload = spool_.next_after(spool_cursor_ns_);
  if (!upload) return;
  spool_cursor_ns_ = upload->time_ns;
  if (format_ == Format::pyroscope && unix_ns() - upload->time_ns > formats::kPyroscopeOldestNs) {
    drop(Drop::too_old);
  } else if (!send(*upload, turn)) {
    return;
  }
  spool_.remove(upload->time_ns);
}

bool Sender::send(const Upload& upload, Turn& turn) {
  Transport transport = std::move(idle_transports_.back());
  idle_transports_.pop_back();
  turn.unlock();
  const server::UploadOutcome outcome = transport(upload);
  turn.lock();
  idle_transports_.push_back(std::move(transport));
  set_error(outcome.kind == Kind::stored ? "" : with_fix(outcome.error));
  if (outcome.kind == Kind::refused) drop(Drop::refused);
  const std::lock_guard lock(mutex_);
  if (outcome.kind == Kind::stored) {
    ++status_.sent;
    status_.sent_bytes += upload.body.size();
    backoff_.reset();
    return true;
  }
  ++status_.failures;
  if (outcome.kind == Kind::refused) return true;
  // Those that fail together are one failure.
  const int64_t asked_ns = std::min(outcome.retry_after_ns.value_or(0), kLongestRetryAfterNs);
  pause_ = Deadline::after(pause_.passed() ? asked_ns + backoff_.next_ns()
                                           : std::max(asked_ns, pause_.remaining_ns()));
  return false;
}

void Sender::keep(const Upload& upload) {
  const Result<> kept = spool_.put(upload);
  if (kept) return;
  drop(Drop::spool_failed);
  set_error(kept.error().message);
}

void Sender::drop(Drop reason) {
  const std::lock_guard lock(mutex_);
  ++status_.dropped[std::to_underlying(reason)];
}

void Sender::set_error(const std::string& error) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(status_.error, error) == error) return;
  log_line(error.empty() ? fmt::format("uploads to {} work again", status_.url)
                         : fmt::format("cannot upload to {}: {}", status_.url, error));
}

void Sender::publish_spool() {
  const std::lock_guard lock(mutex_);
  status_.spooled = spool_.count();
  status_.spooled_bytes = spool_.bytes();
  status_.dropped[std::to_underlying(Drop::spool_full)] = spool_.dropped_for_room();
  status_.dropped[std::to_underlying(Drop::spool_failed)] +=
      spool_.dropped_as_damaged() - std::exchange(counted_damaged_, spool_.dropped_as_damaged());
}

}  // namespace hotprobe::agent
