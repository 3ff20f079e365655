#include "php/trace/backlog.h"

#include "base/clock.h"

namespace hotprobe::php::trace {

Backlog::Backlog(size_t most_bytes) : most_bytes_(most_bytes) {
  if (most_bytes == 0) return;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (!collect()) sleep_ns(kMillisecond);
    }
  });
}

void Backlog::add(SharedFile& file) {
  const std::scoped_lock lock(mutex_);
  queues_.try_emplace(&file);
}

void Backlog::remove(SharedFile& file) {
  const std::scoped_lock lock(mutex_);
  bytes_ -= queues_.at(&file).bytes;
  queues_.erase(&file);
}

bool Backlog::collect() {
  const std::scoped_lock lock(mutex_);
  bool behind = false;
  for (auto& [file, queue] : queues_) {
    if (bytes_ >= most_bytes_) return false;
    // A damaged ring stays so, and next() finds that out.
    std::string batch = file->take(kBatchBytes).value_or("");
    if (batch.empty()) continue;
    behind |= file->unread_bytes() >= kBatchBytes / 8;
    bytes_ += batch.size();
    queue.bytes += batch.size();
    if (!queue.batches.empty() && queue.batches.back().size() + batch.size() <= kBatchBytes / 4) {
      queue.batches.back() += batch;
    } else {
      queue.batches.push_back(std::move(batch));
    }
  }
  return behind;
}

std::optional<std::string> Backlog::next(SharedFile& file) {
  const std::scoped_lock lock(mutex_);
  Queue& queue = queues_.at(&file);
  if (queue.batches.empty()) return file.take(kBatchBytes);
  std::string batch = std::move(queue.batches.front());
  queue.batches.pop_front();
  queue.bytes -= batch.size();
  bytes_ -= batch.size();
  return batch;
}

size_t Backlog::waiting_bytes(SharedFile& file) {
  const std::scoped_lock lock(mutex_);
  return queues_.at(&file).bytes;
}

}  // namespace hotprobe::php::trace
