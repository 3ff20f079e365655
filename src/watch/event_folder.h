// Where `watch` saves. What lies there is all its state, so its limits outlive it.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "base/fd.h"

namespace hotprobe::watch {

constexpr const char* kRecordingFile = "recording.hotprobe";
constexpr const char* kReportFile = "report.html";
constexpr const char* kDumpFile = "dump.txt";
constexpr const char* kFindingsFile = "findings.txt";
constexpr const char* kFindingsJsonFile = "findings.json";

// Each event has a folder in it, named by its time in UTC and its rules: 20260301-140211Z-cpu-finding.
class EventFolder {
 public:
  struct Limits {
    size_t events = 0;
    uint64_t bytes = 0;
  };

  // Makes it if need be. Fails if another `watch` has it.
  static Result<EventFolder> open(const std::string& path, Limits limits);

  const std::filesystem::path& path() const { return path_; }
  std::optional<int64_t> last_firing_ns(std::string_view rule_name) const;
  Result<std::filesystem::path> add(int64_t time_ns, const std::vector<std::string_view>& rule_names) const;
  // Removes the oldest events until the limits hold, but never the newest, nor one that is still being
  // written. Returns their paths.
  std::vector<std::filesystem::path> trim(std::span<const std::filesystem::path> open = {}) const;

 private:
  struct Saved {
    int64_t time_ns = 0;
    std::filesystem::path path;
    auto operator<=>(const Saved&) const = default;
  };

  std::vector<Saved> oldest_first() const;

  std::filesystem::path path_;
  Limits limits_;
  Fd lock_;
};

}  // namespace hotprobe::watch
