#include "dotnet/counters/warm_up.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "dotnet/counters/pool_queue.h"
#include "dotnet/counters/query.h"
#include "dotnet/eventpipe/session.h"

namespace hotprobe::dotnet::counters {
namespace {

constexpr int kFirstWithLateFirstReading = 9;
constexpr std::string_view kPollerThread = ".NET Counter";
constexpr std::string_view kInterval = "EventCounterIntervalSec=";
constexpr int64_t kStartUpNs = 3 * kSecond;
constexpr int64_t kAnswerNs = 10 * kSecond;

const ipc::Provider* find(std::span<const ipc::Provider> providers, std::string_view name) {
  const auto found = std::ranges::find_if(
      providers, [&](const ipc::Provider& provider) { return to_lower(provider.name) == to_lower(name); });
  return found == providers.end() ? nullptr : &*found;
}

bool has_pool(const ipc::LocalView* view) {
  return view != nullptr && (view->age_of_thread_ns(".NET TP") || view->age_of_thread_ns(".NET ThreadPool"));
}

Result<> check_never_uses_pool(const ipc::Peer& peer) {
  constexpr auto kPoolTypes =
      std::to_array<std::string_view>({"ThreadPool", "Timer", "Task", "Task`1", "ValueTask", "ValueTask`1",
                                       "Parallel", "ParallelEnumerable"});
  // An earlier reading of the counters has initialised it.
  if (peer.view == nullptr || peer.view->age_of_thread_ns(kPollerThread)) return {};
  const std::string user = peer.view->find_user_of(kPoolTypes);
  if (user.empty()) return {};
  return fail_with_fix(
      fmt::format(
          "enabling counters could deadlock {}: before .NET 9 that happens if it first uses its thread "
          "pool at that moment. It has not used the pool yet, and {} has code that does",
          peer.endpoint.name(), printable(user)),
      "try again once it has run a task or a timer, or accept the risk with --force");
}

// Nothing that we can ask for initialises the pool outside the lock. A program that uses it mostly does so as
// it starts. For any other, all the slow work under the lock is done first, by a session that reads no
// counter.
Result<> avoid_pool_race(const ipc::Peer& peer, bool force, const std::function<bool()>& cancelled) {
  for (const Deadline end = Deadline::after(peer.view != nullptr ? kStartUpNs - peer.view->age_ns() : 0);
       !has_pool(peer.view); sleep_ns(20 * kMillisecond)) {
    if (cancelled()) return {};
    if (!end.passed()) continue;
    if (!force) HP_CHECK(check_never_uses_pool(peer));
    const ipc::TracingRequest request{.buffer_mb = 1, .providers = {{std::string(kRuntimeSource), 0, 1}}};
    HP_TRY(auto session, eventpipe::Session::start(peer.endpoint, request, Deadline::after(kAnswerNs)));
    HP_CHECK(session.drain([](std::string_view) { return Result<>(); }, kAnswerNs));
    break;
  }
  return {};
}

// Whoever has been reading EventCounters has initialised ArrayPool, and would keep our interval if theirs is
// longer.
bool has_been_polled(const ipc::LocalView* view) {
  return view != nullptr && view->age_of_thread_ns(kPollerThread).value_or(0) > 2 * kSecond;
}

}  // namespace

Result<> warm_up(const ipc::Peer& peer, std::span<const ipc::Provider> providers, bool force,
                 const std::function<bool()>& cancelled) {
  // .NET Core 3.1 has neither fault. A suspended runtime enables its sources before it has a second thread.
  if (peer.info.os.empty() || peer.may_be_suspended()) return {};
  const ipc::Provider* own = find(providers, kRuntimeSource);
  const bool polls = own != nullptr && own->arguments.contains(kInterval);
  const bool polls_each_second = polls && own->arguments == std::string(kInterval) + "1";
  const bool needs_array_pool =
      find(providers, kMetricsProvider) != nullptr && (polls_each_second || !has_been_polled(peer.view));
  if ((polls || needs_array_pool) && peer.info.major() < kFirstWithLateFirstReading)
    HP_CHECK(avoid_pool_race(peer, force, cancelled));

  // The thread that writes an EventCounter formats a string too, and holds no such lock.
  if (needs_array_pool && !cancelled()) {
    const Result<double> read = read_pool_queue_length(peer.endpoint, cancelled);
    if (!read && read.error().error_number != ENODATA) return Failure(read.error());
    // Without that thread, silence means an app that has no EventSource support.
    if (!read && !force && !cancelled() && peer.view != nullptr &&
        peer.view->age_of_thread_ns(kPollerThread)) {
      return fail_with_fix(
          fmt::format("{} gives no EventCounter, and until it has, enabling its meters could deadlock it",
                      peer.endpoint.name()),
          "try again when it is less busy, or accept the risk with --force");
    }
  }
  if (cancelled()) return fail("stopped before the session had started");
  return {};
}

}  // namespace hotprobe::dotnet::counters
