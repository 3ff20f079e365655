#include "agent/scanner.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "base/fd.h"
#include "base/text.h"

namespace hotprobe::agent {
namespace {

// Loading libcoreclr or libphp adds more address space than this.
constexpr uint64_t kRuntimePages = 1024;
constexpr uint64_t kListingsOfYouth = 8;

struct Size {
  uint64_t pages = 0;
  uint64_t code_pages = 0;
};

// Nothing for a kernel thread, or a process that has exited.
std::optional<Size> read_size(int proc, std::string_view pid) {
  const Fd file(openat(proc, (std::string(pid) + "/statm").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 160> buffer;
  const ssize_t size = file ? read(file.get(), buffer.data(), buffer.size()) : 0;
  std::string_view text(buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
  std::array<uint64_t, 4> fields{};
  for (uint64_t& field : fields) field = parse_number<uint64_t>(take_until(text, ' ')).value_or(0);
  return fields[0] > 0 ? std::optional(Size{fields[0], fields[3]}) : std::nullopt;
}

}  // namespace

Scanner::Changes Scanner::scan(Depth depth) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(proc_.c_str()), closedir);
  if (!folder) return {};
  ++listings_;
  Changes changes;
  while (const dirent* entry = readdir(folder.get())) {
    const auto pid = parse_number<pid_t>(entry->d_name);
    if (!pid) continue;
    Known& known = known_.try_emplace(*pid, Known{.first_listing = listings_}).first->second;
    const uint64_t age = listings_ - known.first_listing;
    const bool is_passed_over =
        depth == Depth::glance && (age == 0 || age > kListingsOfYouth || known.first_listing == 1);
    const auto size = is_passed_over ? std::nullopt : read_size(dirfd(folder.get()), entry->d_name);
    if (size || is_passed_over || known.pages == 0) known.last_listing = listings_;
    if (!size) continue;
    // The folder of a new process is a new inode. So is one that fell out of the cache, which costs only a
    // look.
    const bool suspect =
        known.is_target ? entry->d_ino != known.inode : size->pages >= known.pages + kRuntimePages;
    if (known.pages == 0 || size->code_pages != known.code_pages || suspect) {
      changes.to_examine.push_back(*pid);
      known.pages = size->pages;
    }
    known.inode = entry->d_ino;
    known.code_pages = size->code_pages;
  }
  std::erase_if(known_, [&](const auto& entry) {
    const auto& [pid, known] = entry;
    if (known.last_listing != listings_ && known.pages > 0) changes.gone.push_back(pid);
    return known.last_listing != listings_;
  });
  return changes;
}

size_t Scanner::known() const {
  return std::ranges::count_if(known_, [](const auto& entry) { return entry.second.pages > 0; });
}

bool Scanner::knows(pid_t pid) const {
  const auto known = known_.find(pid);
  return known != known_.end() && known->second.pages > 0;
}

void Scanner::set_target(pid_t pid, bool is_target) {
  if (const auto known = known_.find(pid); known != known_.end()) known->second.is_target = is_target;
}

}  // namespace hotprobe::agent
