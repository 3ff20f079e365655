#include "session/session.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <list>

#include "base/child_process.h"
#include "base/file.h"
#include "base/forked.h"
#include "base/stop_signals.h"
#include "base/text.h"

namespace hotprobe::session {
namespace {

constexpr int64_t kBatchNs = 100 * kMillisecond;
constexpr int64_t kLowRateBatchNs = 500 * kMillisecond;
// For a subscriber's last samples, and at the most for their names.
constexpr int64_t kLeavingNs = 100 * kMillisecond;
constexpr int64_t kLongestLeavingNs = 3500 * kMillisecond;
constexpr int64_t kLastBatchNs = 2 * kSecond;
constexpr size_t kMaxQueuedBytes = 32 << 20;
// An engine cannot switch an event off again.
constexpr profile::Rates kUnwantedRates{.cpu_hz = 1, .wall_hz = 0.2};

struct Subscriber {
  framing::Channel channel;
  profile::Rates rates;
  Deadline lease = Deadline::after(kLeaseNs);
  std::optional<int64_t> left_ns;
  bool has_last_batch = false;

  bool ends_with(const profile::Recording& chunk) const {
    if (!left_ns) return false;
    return unix_ns() - *left_ns >= (chunk.end_ns >= *left_ns ? kLeavingNs : kLongestLeavingNs);
  }
};

class Session {
 public:
  Session(Running& running, Listener& listener) : running_(running), listener_(listener) {}

  void add(Guest guest) {
    subscribers_.emplace_back(Subscriber{std::move(guest.channel), guest.rates}).channel.queue(Kind::welcome);
    next_batch_ = Deadline::after(0);
  }

  void run() {
    profile::Source& source = *running_.source;
    cut(unix_ns());  // what it holds has stayed with the hotprobe that forked
    profile::Interruption interruption;
    while (!interruption && !stop_requested() && is_wanted()) {
      adjust_rates();
      const int64_t delay_ns = source.poll();
      if (next_batch_.passed()) publish(false);
      wait(std::min(delay_ns, next_batch_.remaining_ns()));
      if (auto guest = listener_.admit(source)) add(std::move(*guest));
      subscribers_.remove_if([&](Subscriber& subscriber) { return !serve(subscriber); });
      interruption = running_.process.alive() ? source.interruption() : profile::Interruption::exited();
      if (running_.builder.is_overfull()) interruption = profile::Interruption::overfull();
    }
    if (interruption) running_.builder.chunk().set_interruption(interruption);
    const int64_t end_ns = unix_ns();
    running_.builder.chunk().cleanup = source.stop(end_ns);
    publish(true, end_ns);
  }

  void send_last_batches() {
    const Deadline end = Deadline::after(kLastBatchNs);
    for (; !subscribers_.empty() && !end.passed(); sleep_ns(kMillisecond))
      subscribers_.remove_if(
          [](Subscriber& each) { return !each.channel.flush() || each.channel.queued() == 0; });
  }

 private:
  bool is_wanted() const {
    return std::ranges::any_of(subscribers_, [](const Subscriber& each) { return !each.left_ns; });
  }

  void adjust_rates() {
    profile::Rates rates{running_.rates.cpu_hz > 0 ? kUnwantedRates.cpu_hz : 0,
                         running_.rates.wall_hz > 0 ? kUnwantedRates.wall_hz : 0};
    for (const Subscriber& each : subscribers_)
      rates = {std::max(rates.cpu_hz, each.rates.cpu_hz), std::max(rates.wall_hz, each.rates.wall_hz)};
    if (rates == running_.rates) return;
    publish(false);  // a batch has one pair of rates
    running_.source->set_rates(running_.rates = rates);
  }

  void wait(int64_t duration_ns) {
    std::vector<pollfd> fds{{listener_.fd(), POLLIN, 0}, {running_.process.exit_fd(), POLLIN, 0}};
    fds.reserve(fds.size() + subscribers_.size());
    for (Subscriber& each : subscribers_) {
      std::ignore = each.channel.flush();
      fds.push_back(each.channel.wait_for());
    }
    poll(fds.data(), fds.size(), static_cast<int>(duration_ns / kMillisecond) + 1);
  }

  // False once it is done, gone, or too slow.
  bool serve(Subscriber& subscriber) {
    auto frame = subscriber.channel.receive();
    for (; frame && *frame; frame = subscriber.channel.receive()) {
      subscriber.lease = Deadline::after(kLeaseNs);
      if (const auto rates = decode_rates((*frame)->bytes); rates && running_.source->check_rates(*rates))
        subscriber.rates = *rates;
      if (Kind{(*frame)->kind} == Kind::leave) {
        subscriber.left_ns = unix_ns();
        next_batch_ = Deadline::after(kLeavingNs);
      }
    }
    if (!frame || !subscriber.channel.flush()) return false;
    const size_t queued = subscriber.channel.queued();
    return !subscriber.lease.passed() && queued < kMaxQueuedBytes &&
           (queued > 0 || !subscriber.has_last_batch);
  }

  // A subscriber takes a batch for all that happened until its end.
  profile::Recording cut(int64_t time_ns) {
    profile::RecordingBuilder& builder = running_.builder;
    return builder.cut(std::max(builder.chunk().start_ns, builder.observed_until(time_ns)));
  }

  void publish(bool is_last, int64_t end_ns = unix_ns()) {
    Batch batch{{running_.rates, running_.source->take_cost().value_or(profile::Cost()),
                 unix_from_monotonic(0), is_last ? 1U : 0U},
                cut(end_ns)};
    const std::string bytes = encode_batch(batch).value_or("");
    batch.header.is_last = 1;
    for (Subscriber& each : subscribers_) {
      if (each.has_last_batch) continue;
      each.has_last_batch = is_last || each.ends_with(batch.chunk);
      each.channel.queue(Kind::batch, each.has_last_batch ? encode_batch(batch).value_or("") : bytes);
    }
    next_batch_ = Deadline::after(running_.rates.are_low() ? kLowRateBatchNs : kBatchNs);
  }

  Running& running_;
  Listener& listener_;
  std::list<Subscriber> subscribers_;
  Deadline next_batch_ = Deadline::after(0);
};

// A pipe, socket or lock of the hotprobe that forked must end with it. Files that are only read stay, since
// the engine has the target's libraries open. The numbers stay taken, because their owners still exist here.
void let_go_of_all_but(const std::vector<int>& kept) {
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const std::string& name :
       list_folder_at(AT_FDCWD, "/proc/self/fd").value_or(std::vector<std::string>())) {
    const int fd = parse_number<int>(name).value_or(-1);
    struct stat status{};
    if (fstat(fd, &status) != 0 || std::ranges::count(kept, fd) > 0) continue;
    if (!S_ISREG(status.st_mode) || (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY) dup2(nothing.get(), fd);
  }
}

int run_session(Running& running, std::optional<Listener>& listener, std::vector<Guest>& guests) {
  setsid();
  prctl(PR_SET_NAME, "hotprobe-share");
  std::ignore = chdir("/");
  catch_stop_signals(RepeatedStop::ignored);
  std::vector<int> kept = running.source->descriptors();
  std::ranges::copy(listener->descriptors(), std::back_inserter(kept));
  kept.insert(kept.end(), {running.process.folder(), running.process.exit_fd()});
  for (const Guest& guest : guests) kept.push_back(guest.channel.fd());
  let_go_of_all_but(kept);

  Session session(running, *listener);
  for (Guest& guest : guests) session.add(std::move(guest));
  session.run();
  // Before the last subscriber is done, so that nothing is left when it exits.
  running.source.reset();
  listener.reset();
  session.send_last_batches();
  return 0;
}

}  // namespace

Result<framing::Channel> start_session(Running& running, std::optional<Listener>& listener,
                                       std::optional<Guest> guest) {
  HP_TRY(auto ends, socket_pair());
  std::vector<Guest> guests;
  guests.push_back({open_channel(std::move(ends.second)), running.rates});
  if (guest) guests.push_back(std::move(*guest));
  // Twice, so that it is nobody's child: it may outlive us, and we may live on for months.
  const auto fork_again = [&] {
    auto session =
        ChildProcess::fork("the session", {0, 0}, [&] { return run_session(running, listener, guests); });
    return session && session->release() > 0 ? 0 : 1;
  };
  HP_TRY(ChildProcess between, ChildProcess::fork("the session", {}, fork_again));
  if (between.exit_status(kLeaseNs) == 1 << 8) return fail("cannot start a process for the session");
  running.source->hand_over();
  running.source.reset();
  listener->hand_over();
  listener.reset();
  return open_channel(std::move(ends.first));
}

}  // namespace hotprobe::session
