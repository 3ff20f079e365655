#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "agent/backoff.h"
#include "agent/status.h"
#include "agent/transport.h"
#include "server/client/upload_queue.h"

namespace hotprobe::agent {

// Delivers uploads to one destination, a few at a time. They touch the disk only if that fails.
class Sender {
 public:
  static Result<std::unique_ptr<Sender>> start(const Config& config, const Destination& destination);
  ~Sender();

  // Never waits.
  void add(Upload upload);
  // What has not been sent by then goes to the spool; the destructor waits for that.
  void finish_by(Deadline deadline);
  DestinationStatus status() const;

 private:
  Sender(const Destination& destination, Spool spool);
  void run();
  using Turn = std::unique_lock<std::mutex>;
  void send_spooled(Turn& turn);
  // False if it has to be sent again. Others have their turn while it waits for the answer.
  bool send(const Upload& upload, Turn& turn);
  void keep(const Upload& upload);
  void drop(Drop reason);
  void set_error(const std::string& error);
  void publish_spool();
  bool is_out_of_time() const { return monotonic_ns() >= finish_ns_; }

  // These belong to the thread whose turn it is.
  std::mutex turn_;
  Format format_;
  Spool spool_;
  std::vector<Transport>
      idle_transports_;  // the last goes first, so that one connection serves a quiet agent
  bool is_sending_spooled_ = false;
  bool had_last_try_ = false;
  size_t finished_ = 0;
  Backoff backoff_{kSecond, 30 * kSecond};
  Deadline pause_ = Deadline::after(0);
  int64_t spool_cursor_ns_ = 0;
  uint64_t counted_damaged_ = 0;

  server::UploadQueue<Upload> queue_;
  int64_t last_time_ns_ = 0;  // belongs to the caller of add()
  mutable std::mutex mutex_;
  DestinationStatus status_;
  std::atomic<int64_t> finish_ns_ = INT64_MAX;
  std::vector<std::jthread> threads_;
};

}  // namespace hotprobe::agent
