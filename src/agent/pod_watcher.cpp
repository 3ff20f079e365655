#include "agent/pod_watcher.h"

#include <unistd.h>

#include "agent/backoff.h"
#include "agent/child.h"
#include "agent/log.h"
#include "agent/thread.h"
#include "server/client/client.h"

namespace hotprobe::agent {
namespace {

constexpr int kForbidden = 403;
constexpr int kGone = 410;
// The server ends a watch then. One that outlasts this by far has lost its connection without a word.
constexpr int64_t kWatchSeconds = 240;
constexpr int64_t kOverdueNs = 30 * kSecond;
constexpr int64_t kSteadyNs = 10 * kSecond;
// On a node that has just started, the agent can be there before the route to the API server is.
constexpr int64_t kPodStartNs = 30 * kSecond;
// Long enough for an API server to restart, and for the next attempt after that.
constexpr int64_t kTrustNs = 60 * kSecond;
constexpr int kLowestRefusal = 400;  // an errno is below it

Failure refusal(const net::Response& response) {
  Error error{.message = fmt::format("the API server answered {}: {}", response.status,
                                     status_message(response.body)),
              .error_number = response.status};
  if (response.status == kForbidden)
    error.fix = "let the agent's service account list and watch pods in all namespaces";
  return Failure(error);
}

}  // namespace

PodWatcher::PodWatcher(const Config& config)
    : url_(*config.api_server),
      node_(config.node),
      account_folder_(config.service_account),
      thread_(start_thread([this] { run(); })) {}

PodWatcher::~PodWatcher() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  woken_.notify_all();
}

void PodWatcher::run() {
  Backoff backoff(500 * kMillisecond, 30 * kSecond);
  const Deadline starting = Deadline::after(kPodStartNs);
  for (bool needs_list = true; !stopping_;) {
    const Deadline steady = Deadline::after(kSteadyNs);
    const Result<> ended = follow(needs_list);
    if (stopping_) return;
    // A watch that ran out goes on from its last version. After any failure that version is in doubt.
    needs_list = !ended;
    if (!ended && ended.error().error_number != kGone) {
      const bool has_answered = status().lists > 0 || ended.error().error_number >= kLowestRefusal;
      set_state(has_answered || starting.passed() ? ApiState::failed : ApiState::connecting,
                with_fix(ended.error()));
    }
    if (steady.passed()) backoff.reset();
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, std::chrono::nanoseconds(backoff.next_ns()), [&] { return stopping_.load(); });
  }
}

// The kubelet replaces both files as they expire, so they are read for each connection.
Result<net::Client> PodWatcher::connect() const {
  net::ClientOptions options{.headers = {{"Accept", "application/json"}},
                             .cancelled = [this] { return stopping_.load(); }};
  const std::string token_file = account_folder_ + "/token";
  // Plain HTTP is a local `kubectl proxy`, which needs neither.
  if (url_.tls || access(token_file.c_str(), F_OK) == 0) {
    HP_TRY(options.bearer_token, server::load_token(token_file));
  }
  if (url_.tls) options.ca_file = account_folder_ + "/ca.crt";
  return net::Client::create(url_, std::move(options));
}

Result<> PodWatcher::follow(bool needs_list) {
  HP_TRY(net::Client client, connect());
  if (needs_list) HP_CHECK(list(client));
  return watch(client);
}

Result<> PodWatcher::list(net::Client& client) {
  // Version 0 is answered from the server's cache; without it, each agent makes etcd read all pods of the
  // cluster.
  const std::string query =
      net::encode_query({{"fieldSelector", "spec.nodeName=" + node_}, {"resourceVersion", "0"}});
  {
    HP_TRY(const net::Response response, client.send({.target = "/api/v1/pods?" + query}));
    const std::lock_guard lock(mutex_);
    if (response.status == kForbidden) trusted_ = Deadline::after(0);
    if (!response.ok()) return refusal(response);
    HP_CHECK(table_.replace(response.body));
    ++status_.lists;
  }
  release_memory();
  set_state(ApiState::watching, "");
  return {};
}

Result<> PodWatcher::watch(net::Client& client) {
  // Only this thread changes the table, so it may read it without the lock.
  const std::string query = net::encode_query({{"fieldSelector", "spec.nodeName=" + node_},
                                               {"watch", "true"},
                                               {"allowWatchBookmarks", "true"},
                                               {"resourceVersion", table_.resource_version()},
                                               {"timeoutSeconds", std::to_string(kWatchSeconds)}});
  WatchStream stream(table_);
  const auto take = [&](std::string_view bytes) {
    const std::lock_guard lock(mutex_);
    return stream.feed(bytes);
  };
  HP_TRY(const net::Response response,
         client.stream(
             {.target = "/api/v1/pods?" + query, .timeout_ns = kWatchSeconds * kSecond + kOverdueNs}, take));
  if (!response.ok()) return refusal(response);
  return {};
}

void PodWatcher::set_state(ApiState state, const std::string& error) {
  const std::lock_guard lock(mutex_);
  if (status_.state == state && status_.error == error) return;
  if (status_.state == ApiState::watching) trusted_ = Deadline::after(kTrustNs);
  status_.state = state;
  status_.error = error;
  log_line(error.empty() ? "watching the pods of node " + node_ : "cannot watch pods: " + error);
}

std::optional<Pod> PodWatcher::find(const std::string& uid, const std::string& container_id) const {
  const std::lock_guard lock(mutex_);
  const Pod* pod = table_.find(uid, container_id);
  return pod != nullptr ? std::optional(*pod) : std::nullopt;
}

uint64_t PodWatcher::changes() const {
  const std::lock_guard lock(mutex_);
  return table_.changes();
}

std::string PodWatcher::doubt() const {
  const std::lock_guard lock(mutex_);
  if (status_.state == ApiState::watching || !trusted_.passed()) return {};
  return status_.error.empty() ? "the API server has not answered yet" : status_.error;
}

ApiStatus PodWatcher::status() const {
  const std::lock_guard lock(mutex_);
  ApiStatus status = status_;
  status.pods = table_.size();
  return status;
}

}  // namespace hotprobe::agent
