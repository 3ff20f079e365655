#include "target/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "target/identity.h"
#include "target/threads.h"

namespace hotprobe::target {
namespace {

constexpr std::string_view kStagedPrefix = ".hotprobe-";
constexpr std::string_view kSuffix = ".journal";

// The file's name is TARGET_PID-START_TICKS-OWNER_PID-RANDOM.journal. It holds paths, each ended by a zero.
struct Entry {
  Fd file;
  pid_t target = 0;
  uint64_t start_ticks = 0;
  pid_t owner = 0;
  bool abandoned = false;
};

std::optional<Entry> open_entry(const StateFolder& folder, const std::string& name) {
  const auto parts = split(name, '-');
  if (!name.ends_with(kSuffix) || parts.size() != 4) return std::nullopt;
  Entry entry{Fd(openat(folder.fd(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)),
              parse_number<pid_t>(parts[0]).value_or(0), parse_number<uint64_t>(parts[1]).value_or(0),
              parse_number<pid_t>(parts[2]).value_or(0)};
  if (!is_ours_alone(entry.file)) return std::nullopt;
  entry.abandoned = flock(entry.file.get(), LOCK_SH | LOCK_NB) == 0;
  return entry;
}

template <typename Visit>
void for_each_entry(Visit visit) {
  for (const StateFolder& folder : StateFolder::existing()) {
    for (const std::string& name : list_folder_at(folder.fd(), ".").value_or(std::vector<std::string>())) {
      if (const auto entry = open_entry(folder, name)) visit(folder, name, *entry);
    }
  }
}

void remove_staged(const Process& process, std::string_view path) {
  const std::string name(base_name(path));
  const auto root = process.root();
  if (!root || !name.starts_with(kStagedPrefix)) return;
  const auto folder = root->locate_folder(std::string(path.substr(0, path.size() - name.size())));
  if (!folder || unlinkat(folder->get(), name.c_str(), 0) == 0) return;
  const FileUser user(process.credentials());
  unlinkat(folder->get(), name.c_str(), 0);
}

}  // namespace

Journal::Journal(const Process& process) {
  // Another run can remove the empty folder, or take our file for abandoned before it is locked.
  for (int attempt = 0; attempt < 3; ++attempt) {
    Result<StateFolder> folder = StateFolder::create();
    if (!folder) continue;
    name_ =
        fmt::format("{}-{}-{}-{}{}", process.pid(), process.start_ticks(), getpid(), random_hex(8), kSuffix);
    file_.reset(openat(folder->fd(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (file_ && flock(file_.get(), LOCK_EX | LOCK_NB) == 0 &&
        faccessat(folder->fd(), name_.c_str(), F_OK, 0) == 0) {
      folder_.emplace(std::move(*folder));
      return;
    }
  }
  file_.reset();
}

Journal::~Journal() {
  if (file_) unlinkat(folder_->fd(), name_.c_str(), 0);
}

Result<std::string> Journal::new_file_name(const std::string& folder_path, std::string_view tag,
                                           std::string_view extension) {
  std::string name = fmt::format("{}{}{}{}", kStagedPrefix, tag, random_hex(12), extension);
  if (!file_) return name;
  if (const auto noted = write_all(file_.get(), folder_path + "/" + name + '\0'); !noted) {
    return wrap(noted.error(), "the journal in " + folder_->path());
  }
  return name;
}

void Journal::remove_leftovers(const Process& current) {
  const auto self = Process::open(getpid());
  for_each_entry([&](const StateFolder& folder, const std::string& name, const Entry& entry) {
    if (!entry.abandoned) return;
    const auto owner = Process::open(entry.target);
    const bool owner_lives = owner && owner->start_ticks() == entry.start_ticks;
    if (owner_lives && is_held(*owner)) return;
    const std::string paths = read_to_end(entry.file.get(), 1 << 20).value_or("");
    for (const std::string_view path : split(paths, '\0')) {
      if (owner_lives) {
        remove_staged(*owner, path);
        continue;
      }
      remove_staged(current, path);
      if (self) remove_staged(*self, path);
    }
    unlinkat(folder.fd(), name.c_str(), 0);
  });
}

std::optional<pid_t> Journal::find_owner(const Process& process) {
  std::optional<pid_t> owner;
  for_each_entry([&](const StateFolder& /*folder*/, const std::string& /*name*/, const Entry& entry) {
    const bool same_target = entry.target == process.pid() && entry.start_ticks == process.start_ticks();
    if (same_target && !entry.abandoned && entry.owner != getpid()) owner = entry.owner;
  });
  return owner;
}

}  // namespace hotprobe::target
