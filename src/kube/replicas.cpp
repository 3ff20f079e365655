#include "kube/replicas.h"

#include <algorithm>

namespace hotprobe::kube {

using namespace profile;

std::string ReplicaMerger::about(const Pod& pod, const std::string& text) const {
  return several_ && !text.empty() ? pod.name + ": " + text : text;
}

void label_with_pod(Recording& chunk, const Pod& pod, const std::string& container) {
  for (Process& process : chunk.processes) {
    process.labels["namespace"] = pod.space;
    process.labels["pod"] = pod.name;
    process.labels["container_name"] = container;
    process.labels["node"] = process.labels["host"] = pod.node;
  }
}

void ReplicaMerger::add(const Pod& pod, const std::string& container, Recording chunk) {
  label_with_pod(chunk, pod, container);
  // Each capture numbers its threads from the start, and the views tell threads apart by that number alone.
  for (Thread& thread : chunk.threads) {
    const auto [entry, added] = thread_ids_.try_emplace({pod.name, thread.id}, threads_seen_ + 1);
    threads_seen_ += added ? 1 : 0;
    thread.id = entry->second;
  }
  for (profile::Note& note : chunk.notes) note.text = about(pod, note.text);
  chunk.partial_reason = about(pod, chunk.partial_reason);
  cpu_limits_[pod.name] = chunk.usage.cpu_limit;
  worst_cleanup_ = std::max(worst_cleanup_, chunk.cleanup);
  end_ns_ = std::max(end_ns_, chunk.end_ns);
  merger_.add(std::move(chunk));
}

void ReplicaMerger::add_loss(const Pod& pod, const std::string& reason) {
  loss_ = about(pod, reason);
  if (cpu_limits_.contains(pod.name)) worst_cleanup_ = Cleanup::unconfirmed;
}

Recording ReplicaMerger::take() {
  Recording chunk = std::exchange(merger_, Merger()).take();
  if (chunk.end_ns == 0) chunk.start_ns = chunk.end_ns = end_ns_;
  if (!loss_.empty()) chunk.set_interruption({std::exchange(loss_, {})});
  chunk.cleanup = worst_cleanup_;
  chunk.usage.cpu_limit = 0;
  for (const auto& [pod, limit] : cpu_limits_) chunk.usage.cpu_limit += limit;
  return chunk;
}

}  // namespace hotprobe::kube
