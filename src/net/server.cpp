#include "net/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <list>
#include <mutex>
#include <thread>

#include "net/connection.h"

namespace hotprobe::net {
namespace {

// Past the limit, this many are still told why they are refused. Further ones are only closed.
constexpr size_t kSurplusConnections = 64;
constexpr auto kDrainTime = std::chrono::seconds(20);

class ThreadedServer final : public Server {
 public:
  ThreadedServer(ServerOptions options, std::shared_ptr<TlsContext> tls, Fd listener, Fd stop_event)
      : state_{std::move(options), std::move(tls), std::move(stop_event)},
        address_(local_address(listener.get())),
        listener_(std::move(listener)) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    acceptor_ = std::thread([this] { accept_until_stopped(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  ~ThreadedServer() override {
    state_.stopping = true;
    eventfd_write(state_.stop_event.get(), 1);
    acceptor_.join();
    listener_.reset();
    std::unique_lock lock(mutex_);
    if (!ended_.wait_for(lock, kDrainTime, [&] { return running_.empty(); })) {
      for (const Worker& worker : running_) shutdown(worker.socket, SHUT_RDWR);
      ended_.wait(lock, [&] { return running_.empty(); });
    }
    if (last_ended_.joinable()) last_ended_.join();
  }

  HostPort address() const override { return address_; }
  size_t connections() const override { return admitted_; }

 private:
  struct Worker {
    int socket = -1;
    std::thread thread;
  };

  void accept_until_stopped() {
    while (!state_.stopping) {
      pollfd entries[] = {{listener_.get(), POLLIN, 0}, {state_.stop_event.get(), POLLIN, 0}};
      poll(entries, 2, -1);
      if (Fd socket = accept_from(listener_.get())) start_worker(std::move(socket));
    }
  }

  void start_worker(Fd socket) {
    const std::lock_guard lock(mutex_);
    if (running_.size() >= state_.options.max_connections + kSurplusConnections) return;
    const bool surplus = admitted_ >= state_.options.max_connections;
    const auto worker = running_.insert(running_.end(), Worker{socket.get()});
    admitted_ += surplus ? 0 : 1;
    try {
      worker->thread = std::thread(&ThreadedServer::work, this, worker, std::move(socket), surplus);
    } catch (const std::system_error&) {
      admitted_ -= surplus ? 0 : 1;
      running_.erase(worker);
    }
  }

  void work(std::list<Worker>::iterator worker, Fd socket, bool surplus) {
    Connection connection(state_, std::move(socket));
    try {
      connection.serve(surplus);
    } catch (const std::exception& exception) {
      std::fprintf(stderr, "hotprobe: a request failed: %s\n", exception.what());
    }
    // Each thread joins the one that ended before it, and the destructor joins the last.
    std::unique_lock lock(mutex_);
    std::thread earlier = std::exchange(last_ended_, std::move(worker->thread));
    admitted_ -= surplus ? 0 : 1;
    running_.erase(worker);
    ended_.notify_all();
    lock.unlock();
    if (earlier.joinable()) earlier.join();
  }

  ServerState state_;
  HostPort address_;
  Fd listener_;
  std::atomic<size_t> admitted_ = 0;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::list<Worker> running_;
  std::thread last_ended_;
  std::thread acceptor_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::start(ServerOptions options) {
  std::shared_ptr<TlsContext> tls;
  if (!options.certificate_file.empty()) {
    HP_TRY(tls, TlsContext::for_server(options.certificate_file, options.key_file));
  }
  HP_TRY(Fd listener, listen_on(options.listen));
  Fd stop_event(eventfd(0, EFD_CLOEXEC));
  if (!stop_event) return fail_errno("cannot create an eventfd");
  return std::make_unique<ThreadedServer>(std::move(options), std::move(tls), std::move(listener),
                                          std::move(stop_event));
}

}  // namespace hotprobe::net
