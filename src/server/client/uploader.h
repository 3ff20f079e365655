// Sends recordings to a server, and tries again where that may help.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "profile/recording.h"
#include "server/client/client.h"
#include "server/client/upload_queue.h"

namespace hotprobe::server {

class Uploader {
 public:
  Uploader(Client client, std::string service, profile::Labels labels)
      : client_(std::move(client)), service_(std::move(service)), labels_(std::move(labels)) {}

  // Learns of a wrong URL or token before any work is done.
  Result<> check_access();
  Result<> send(std::string_view file);

  uint64_t profiles() const { return profiles_; }
  uint64_t duplicates() const { return duplicates_; }
  std::string page_url() const;
  std::string summary() const;

 private:
  Client client_;
  std::string service_;
  profile::Labels labels_;
  uint64_t profiles_ = 0;
  uint64_t duplicates_ = 0;
};

// For `record --server`. It sends on a thread of its own.
class LiveUpload {
 public:
  // Without an uploader it does nothing.
  explicit LiveUpload(std::optional<Uploader> uploader) : uploader_(std::move(uploader)) {}
  ~LiveUpload() { stop(); }

  void add(const profile::Recording& chunk);
  // Waits until all is sent, and says so.
  Result<> finish();

 private:
  void send_all();
  void count_unsent(Error cause);
  void stop();

  std::optional<Uploader> uploader_;
  UploadQueue<std::string> files_{size_t{64} << 20};
  std::atomic<bool> finishing_ = false;
  std::mutex mutex_;  // for the next two
  size_t unsent_ = 0;
  Error last_error_;
  std::thread sender_;
};

}  // namespace hotprobe::server
