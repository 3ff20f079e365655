#include "agent/agent.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/log.h"
#include "agent/sender.h"
#include "agent/supervisor.h"
#include "base/stop_signals.h"
#include "net/server.h"
#include "target/memory_guard.h"
#include "watch/triggers.h"

namespace hotprobe::agent {
namespace {

constexpr int64_t kStalledNs = 30 * kSecond;
// For writing the spool and exiting, before whoever gave us the grace period kills us.
constexpr int64_t kLastWordsNs = 500 * kMillisecond;

// What other threads and processes can learn about the agent.
class Board {
 public:
  Board() { unlink(status_path().c_str()); }  // that of an agent which was killed
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board() {
    unlink(status_path().c_str());
    unlink(lock_path().c_str());
  }

  void publish(Status status) {
    const std::string text = to_json(status);
    // First, so that /metrics is never behind the file.
    {
      const std::lock_guard lock(mutex_);
      status_ = std::move(status);
      stalled_ = Deadline::after(kStalledNs);
    }
    const std::string unfinished = status_path() + ".new";
    const Fd file(open(unfinished.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!file || !write_all(file.get(), text) || rename(unfinished.c_str(), status_path().c_str()) != 0)
      unlink(unfinished.c_str());
  }

  // A server that is away does not make the agent unhealthy: a restart would not bring it back.
  net::Response answer(const net::Request& request) const {
    const net::Fields text{{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}};
    if (request.path != "/healthz" && request.path != "/metrics")
      return {404, text, "there are /healthz and /metrics\n"};
    if (request.method != "GET") return {405, {{"Allow", "GET, HEAD"}}, ""};
    const std::lock_guard lock(mutex_);
    if (request.path == "/metrics") return {200, text, to_metrics(status_)};
    return stalled_.passed() ? net::Response{503, text, "the scan has stalled\n"}
                             : net::Response{200, text, "ok\n"};
  }

 private:
  mutable std::mutex mutex_;
  Status status_;
  Deadline stalled_ = Deadline::after(kStalledNs);
};

void prepare_process() {
  catch_stop_signals(RepeatedStop::ignored);
  watch::catch_trigger_signal();
  // An arena for each thread would hold on to megabytes.
  mallopt(M_ARENA_MAX, 1);
  // A worker keeps a descriptor for each process of a pool.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

std::unique_ptr<PodWatcher> watch_pods(const Config& config) {
  if (config.kubernetes == Config::Kubernetes::off || !config.api_server) return nullptr;
  if (!config.node.empty()) return std::make_unique<PodWatcher>(config);
  log_line(
      "the API server is not asked about pods, because this node's name is not known. Fix: set NODE_NAME");
  return nullptr;
}

using Senders = std::map<Format, std::unique_ptr<Sender>>;

Result<Senders> start_senders(const Config& config) {
  Senders senders;
  for (const Destination& destination : config.destinations) {
    if (!destination.url) continue;
    HP_TRY(senders[destination.format], Sender::start(config, destination));
    log_line(fmt::format("profiles go to {}{}", destination.url->text(),
                         destination.format == Format::otlp ? " (OTLP profiles are experimental)" : ""));
  }
  return senders;
}

}  // namespace

Result<> run_agent(const Config& config) {
  target::lift_memory_guard();
  prepare_process();
  HP_TRY(const Fd lock, lock_state_folder());
  Board board;
  std::unique_ptr<net::Server> server;
  if (config.listen) {
    HP_TRY(server, net::Server::start(
                       {.listen = *config.listen,
                        .idle_timeout_ns = 2 * kSecond,
                        .client_timeout_ns = 2 * kSecond,
                        .handle = [&](const net::Request& request) { return board.answer(request); }}));
    log_line("serving /healthz and /metrics on " + server->address().text());
  }
  HP_TRY(const Senders senders, start_senders(config));
  const std::unique_ptr<PodWatcher> pods = watch_pods(config);
  Supervisor supervisor(config, pods.get(), [&](Format format, Upload upload) {
    if (const auto sender = senders.find(format); sender != senders.end())
      sender->second->add(std::move(upload));
  });

  while (!stop_requested()) {
    if (watch::take_trigger_signal()) supervisor.pass_on_trigger();
    if (!supervisor.step()) continue;
    Status status = supervisor.status();
    if (server) status.listen = server->address().text();
    for (const auto& [format, sender] : senders) status.destinations.push_back(sender->status());
    board.publish(std::move(status));
  }

  log_line("stopping");
  const Deadline end = Deadline::after(config.grace_ns - kLastWordsNs);
  supervisor.finish_by(Deadline::after(end.remaining_ns() * 3 / 4));
  for (const auto& [format, sender] : senders) sender->finish_by(end);
  return {};
}

}  // namespace hotprobe::agent
