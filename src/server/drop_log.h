// What the server has given up: counted for /metrics, and gathered by service for its log.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace hotprobe::server {

enum class Drop : uint8_t {
  size,     // profiles, for --max-size
  age,      // profiles, for --retention
  path,     // the paths of samples, beyond a service's endpoints
  refusal,  // uploads that are past a limit
};
constexpr size_t kDropKinds = 4;
using DropCounts = std::array<uint64_t, kDropKinds>;

// Any number of threads may use it.
class DropLog {
 public:
  void add(Drop kind, const std::string& service, uint64_t count, std::string cause = {});
  DropCounts totals() const;

  // A line for each kind that has news. The first comes at once, and later ones a minute apart unless `all`.
  std::vector<std::string> take_lines(bool all);

 private:
  struct News {
    uint64_t count = 0;
    std::map<std::string, uint64_t> services;
    std::string last_cause;
    int64_t due_ns = 0;
  };
  static std::string line_for(Drop kind, const News& news);

  mutable std::mutex mutex_;
  DropCounts totals_{};
  std::array<News, kDropKinds> news_;
};

}  // namespace hotprobe::server
