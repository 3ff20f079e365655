#include "target/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"
#include "target/identity.h"
#include "target/threads.h"

namespace hotprobe::target {
namespace {

constexpr std::string_view kStagedPrefix = ".hotprobe-";
constexpr std::string_view kSuffix = ".journal";

// What a journal says makes us delete files, so only we may be able to write one.
bool is_ours_alone(const Fd& fd) {
  struct stat status{};
  return fd && fstat(fd.get(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & 022) == 0;
}

Fd open_state_folder(const std::string& path) {
  Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return is_ours_alone(folder) ? std::move(folder) : Fd();
}

void remove_if_empty(const std::string& folder_path) {
  if (environment_variable("HOTPROBE_STATE_DIR").empty()) rmdir(folder_path.c_str());
}

// The file's name is TARGET_PID-START_TICKS-OWNER_PID-RANDOM.journal. It holds paths, each ended by a zero.
struct Entry {
  Fd file;
  pid_t target = 0;
  uint64_t start_ticks = 0;
  pid_t owner = 0;
  bool abandoned = false;
};

std::optional<Entry> open_entry(const Fd& folder, const std::string& name) {
  const auto parts = split(name, '-');
  if (!name.ends_with(kSuffix) || parts.size() != 4) return std::nullopt;
  Entry entry{Fd(openat(folder.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)),
              parse_number<pid_t>(parts[0]).value_or(0), parse_number<uint64_t>(parts[1]).value_or(0),
              parse_number<pid_t>(parts[2]).value_or(0)};
  if (!is_ours_alone(entry.file)) return std::nullopt;
  entry.abandoned = flock(entry.file.get(), LOCK_SH | LOCK_NB) == 0;
  return entry;
}

template <typename Visit>
void for_each_entry(Visit visit) {
  for (const std::string& path : state_folders()) {
    const Fd folder = open_state_folder(path);
    if (!folder) continue;
    for (const std::string& name : list_folder_at(folder.get(), ".").value_or(std::vector<std::string>())) {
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

std::vector<std::string> state_folders() {
  if (std::string own = environment_variable("HOTPROBE_STATE_DIR"); !own.empty()) return {own};
  std::vector<std::string> paths;
  if (geteuid() == 0) paths.emplace_back("/run/hotprobe");
  for (const char* shared : {"/tmp", "/dev/shm"})
    paths.push_back(fmt::format("{}/hotprobe-{}", shared, geteuid()));
  return paths;
}

Journal::Journal(const Process& process) {
  for (const std::string& path : state_folders()) {
    // Another run can remove the empty folder, or take our file for abandoned before it is locked.
    for (int attempt = 0; attempt < 3; ++attempt) {
      mkdir(path.c_str(), 0700);
      folder_ = open_state_folder(path);
      name_ = fmt::format("{}-{}-{}-{}{}", process.pid(), process.start_ticks(), getpid(), random_hex(8),
                          kSuffix);
      file_.reset(openat(folder_.get(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
      if (file_ && flock(file_.get(), LOCK_EX | LOCK_NB) == 0 &&
          faccessat(folder_.get(), name_.c_str(), F_OK, 0) == 0) {
        folder_path_ = path;
        return;
      }
    }
  }
  file_.reset();
}

Journal::~Journal() {
  if (!file_) return;
  unlinkat(folder_.get(), name_.c_str(), 0);
  remove_if_empty(folder_path_);
}

Result<std::string> Journal::new_file_name(const std::string& folder_path, std::string_view tag,
                                           std::string_view extension) {
  std::string name = fmt::format("{}{}{}{}", kStagedPrefix, tag, random_hex(12), extension);
  if (!file_) return name;
  if (const auto noted = write_all(file_.get(), folder_path + "/" + name + '\0'); !noted) {
    return wrap(noted.error(), "the journal in " + folder_path_);
  }
  return name;
}

void Journal::remove_leftovers(const Process& current) {
  const auto self = Process::open(getpid());
  for_each_entry([&](const Fd& folder, const std::string& name, const Entry& entry) {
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
    unlinkat(folder.get(), name.c_str(), 0);
  });
  for (const std::string& path : state_folders()) remove_if_empty(path);
}

std::optional<pid_t> Journal::find_owner(const Process& process) {
  std::optional<pid_t> owner;
  for_each_entry([&](const Fd& /*folder*/, const std::string& /*name*/, const Entry& entry) {
    const bool same_target = entry.target == process.pid() && entry.start_ticks == process.start_ticks();
    if (same_target && !entry.abandoned && entry.owner != getpid()) owner = entry.owner;
  });
  return owner;
}

}  // namespace hotprobe::target
