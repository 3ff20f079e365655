// A running server: the API on its socket, and the store's upkeep in the background.
#pragma once

#include <atomic>
#include <thread>

#include "server/api.h"

namespace hotprobe::server {

class Service {
 public:
  // Of `http`, only the address and the certificate count.
  static Result<std::unique_ptr<Service>> start(std::unique_ptr<Store> store, ApiOptions options,
                                                net::ServerOptions http);
  // Answers the requests that have begun.
  ~Service();

  net::Url url() const { return url_; }

 private:
  Service() = default;
  void keep_up(const std::stop_token& stop, const Limits& limits);
  void warn(std::string_view text);
  void log_drops(bool all);

  std::function<void(std::string_view text)> print_warning_;
  std::mutex warning_mutex_;
  int64_t next_warning_ns_ = 0;

  net::Url url_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Api> api_;
  std::unique_ptr<net::Server> http_;
  std::atomic<const net::Server*> counted_ = nullptr;  // requests can come before http_ is set
  std::jthread upkeep_;
};

}  // namespace hotprobe::server
