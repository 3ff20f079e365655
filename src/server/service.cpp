#include "server/service.h"

#include <algorithm>
#include <ctime>

namespace hotprobe::server {

Result<std::unique_ptr<Service>> Service::start(std::unique_ptr<Store> store, ApiOptions options,
                                                net::ServerOptions http) {
  std::unique_ptr<Service> service(new Service());
  Service* self = service.get();
  const Limits limits = options.limits;
  const bool tls = !http.certificate_file.empty();
  options.tls = tls;
  self->print_warning_ = std::exchange(options.warn, [self](std::string_view text) { self->warn(text); });
  options.count_connections = [self] {
    const net::Server* counted = self->counted_;
    return counted != nullptr ? counted->connections() : 0;
  };
  self->store_ = std::move(store);
  self->api_ = std::make_unique<Api>(*self->store_, std::move(options));

  http.max_connections = limits.connections;
  http.max_body_bytes = limits.body_bytes;
  http.max_buffered_bytes = std::max<uint64_t>(http.max_buffered_bytes, 4 * limits.body_bytes);
  http.client_timeout_ns = limits.client_timeout_ns;
  http.screen = [self](const net::Request& head) { return self->api_->screen(head); };
  http.handle = [self](const net::Request& request) { return self->api_->handle(request); };
  http.refuse = [self](const Problem& problem) { return self->api_->refuse(problem); };
  HP_TRY(self->http_, net::Server::start(std::move(http)));
  self->counted_ = self->http_.get();
  self->url_ = {.tls = tls, .address = self->http_->address()};
  self->upkeep_ = std::jthread([self, limits](const std::stop_token& stop) { self->keep_up(stop, limits); });
  return service;
}

Service::~Service() {
  counted_ = nullptr;
  upkeep_.request_stop();
  http_.reset();
  if (upkeep_.joinable()) upkeep_.join();
  if (api_) log_drops(true);
}

void Service::keep_up(const std::stop_token& stop, const Limits& limits) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  while (!stop.stop_requested()) {
    const int64_t now_s = time(nullptr);
    const Result<bool> more =
        store_->maintain(now_s, {limits.oldest_s(now_s), limits.store_bytes, &api_->drops()});
    log_drops(false);
    if (!more) warn("roll-ups and retention are held up: " + more.error().message);
    // Even between two pieces there is a pause, in which a waiting upload gets the store.
    const int64_t pause_ns = more.value_or(false) ? kMillisecond : kSecond;
    stopped.wait_for(lock, stop, std::chrono::nanoseconds(pause_ns), [] { return false; });
  }
}

void Service::log_drops(bool all) {
  for (const std::string& line : api_->drops().take_lines(all)) {
    const std::lock_guard lock(warning_mutex_);
    if (print_warning_) print_warning_(line);
  }
}

// A store that is down fails hundreds of requests a second.
void Service::warn(std::string_view text) {
  const std::lock_guard lock(warning_mutex_);
  if (!print_warning_ || monotonic_ns() < next_warning_ns_) return;
  next_warning_ns_ = monotonic_ns() + 10 * kSecond;
  print_warning_(text);
}

}  // namespace hotprobe::server
