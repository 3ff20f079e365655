#include "watch/event_folder.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::watch {
namespace {

namespace fs = std::filesystem;

constexpr std::array kEventFiles{kRecordingFile, kReportFile, kDumpFile, kFindingsFile, kFindingsJsonFile};
constexpr int kEventsInSecond = 1000;  // each replica has its own

uint64_t bytes_of_event(const fs::path& folder) {
  uint64_t bytes = 0;
  for (const char* name : kEventFiles) {
    struct stat status{};
    if (lstat((folder / name).c_str(), &status) == 0) bytes += status.st_size;
  }
  return bytes;
}

}  // namespace

Result<EventFolder> EventFolder::open(const std::string& path, Limits limits) {
  EventFolder folder;
  folder.path_ = path;
  folder.limits_ = limits;
  std::error_code error;
  if (fs::create_directories(path, error); error)
    return fail_with_code(error.value(), "cannot make the folder " + path);
  folder.lock_.reset(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder.lock_ || access(path.c_str(), W_OK) != 0) return fail_errno("cannot write to {}", path);
  if (flock(folder.lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return fail_with_fix(fmt::format("another watch saves to {}", path), "name a folder of its own with -o");
  return folder;
}

std::vector<EventFolder::Saved> EventFolder::oldest_first() const {
  std::vector<Saved> events;
  for (const std::string& name : list_folder_at(lock_.get(), ".").value_or(std::vector<std::string>())) {
    std::tm time{};
    std::error_code ignored;
    if (strptime(name.c_str(), "%Y%m%d-%H%M%SZ-", &time) != nullptr &&
        fs::is_directory(fs::symlink_status(path_ / name, ignored)) && time.tm_year < 300 &&
        bytes_of_event(path_ / name) > 0)
      events.push_back({timegm(&time) * kSecond, path_ / name});
  }
  std::ranges::sort(events);
  return events;
}

std::optional<int64_t> EventFolder::last_firing_ns(std::string_view rule_name) const {
  std::optional<int64_t> last_ns;
  for (const Saved& event : oldest_first()) {
    const std::string name = event.path.filename();
    if (std::ranges::count(split(name, '-'), rule_name) > 0) last_ns = event.time_ns;
  }
  return last_ns;
}

Result<fs::path> EventFolder::add(int64_t time_ns, const std::vector<std::string_view>& rule_names) const {
  const std::string name =
      fmt::format("{:%Y%m%d-%H%M%S}Z-{}", fmt::gmtime(time_ns / kSecond), fmt::join(rule_names, "-"));
  for (int number = 1;; ++number) {
    fs::path folder = path_ / (number == 1 ? name : fmt::format("{}-{}", name, number));
    if (mkdir(folder.c_str(), 0777) == 0) return folder;
    if (errno != EEXIST || number == kEventsInSecond)
      return fail_errno("cannot make the folder {}", folder.string());
  }
}

// Only our own files go, so a folder in which somebody has put others stays.
std::vector<fs::path> EventFolder::trim(std::span<const fs::path> open) const {
  const std::vector<Saved> events = oldest_first();
  uint64_t bytes = 0;
  for (const Saved& event : events) bytes += bytes_of_event(event.path);
  std::vector<fs::path> removed;
  for (const Saved& event : events) {
    const size_t left = events.size() - removed.size();
    if (left == 1 || (left <= limits_.events && bytes <= limits_.bytes)) break;
    if (std::ranges::count(open, event.path) > 0) continue;
    bytes -= std::min(bytes, bytes_of_event(event.path));
    for (const char* name : kEventFiles) unlink((event.path / name).c_str());
    rmdir(event.path.c_str());
    removed.push_back(event.path);
  }
  return removed;
}

}  // namespace hotprobe::watch
