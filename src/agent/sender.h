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

// Delivers uploads to one destination, on a thread of its own. They touch the disk only if that fails.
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
  void send_spooled();
  // False if it has to be sent again.
  bool send(const Upload& upload);
  void keep(const Upload& upload);
  void drop(Drop reason);
  void set_error(const std::string& error);
  void publish_spool();
  bool is_out_of_time() const { return monotonic_ns() >= finish_ns_; }

  // These belong to the thread.
  Format format_;
  Spool spool_;
  Transport transport_;
  Backoff backoff_{kSecond, 30 * kSecond};
  Deadline pause_ = Deadline::after(0);
  int64_t spool_cursor_ns_ = 0;
  uint64_t counted_damaged_ = 0;

  server::UploadQueue<Upload> queue_;
  int64_t last_time_ns_ = 0;  // belongs to the caller of add()
  mutable std::mutex mutex_;
  DestinationStatus status_;
  std::atomic<int64_t> finish_ns_ = INT64_MAX;
  std::jthread thread_;
};

}  // namespace hotprobe::agent
