#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

namespace hotprobe::server {

// Hands uploads to the thread that sends them, because sampling must never wait for a server.
template <typename Upload>
class UploadQueue {
 public:
  explicit UploadQueue(size_t max_bytes) : max_bytes_(max_bytes) {}

  // False if there is no room. An empty queue takes an upload of any size.
  bool push(Upload upload, size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (!uploads_.empty() && bytes_ + bytes > max_bytes_) return false;
    uploads_.emplace_back(std::move(upload), bytes);
    bytes_ += bytes;
    changed_.notify_one();
    return true;
  }

  // The oldest upload. It waits for one only while the queue is open.
  std::optional<Upload> pop(int64_t wait_ns) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::nanoseconds(wait_ns), [&] { return closed_ || !uploads_.empty(); });
    if (uploads_.empty()) return std::nullopt;
    std::optional<Upload> oldest = std::move(uploads_.front().first);
    bytes_ -= uploads_.front().second;
    uploads_.pop_front();
    return oldest;
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  size_t max_bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<Upload, size_t>> uploads_;
  size_t bytes_ = 0;
  bool closed_ = false;
};

}  // namespace hotprobe::server
