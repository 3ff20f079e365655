#include "dotnet/clr/staging.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "dotnet/clr/embedded.h"
#include "target/identity.h"
#include "target/unix_socket.h"

namespace hotprobe::dotnet::clr {
namespace {

constexpr size_t kMaxPlaces = 16;
constexpr size_t kMaxFolderPath = 400;
// Not the network or FUSE, where a write can hang, and no file system in which a file means something.
constexpr std::array<std::string_view, 6> kLocalTypes{"tmpfs", "ext4", "xfs", "btrfs", "overlay", "zfs"};
constexpr std::array<long, 4> kSpecialTypes{PROC_SUPER_MAGIC, SYSFS_MAGIC, CGROUP_SUPER_MAGIC,
                                            CGROUP2_SUPER_MAGIC};

bool may_write(const Fd& folder) {
  if (syscall(SYS_faccessat2, folder.get(), ".", W_OK | X_OK, AT_EACCESS) == 0) return true;
  return errno == ENOSYS || errno == EPERM;  // before Linux 5.8, or filtered: only trying will tell
}

std::optional<Place> examine(const target::Process& process, const target::RootFs& root,
                             const std::string& path) {
  auto folder = root.locate_folder(path);
  struct statfs status{};
  if (!folder || path.size() > kMaxFolderPath || fstatfs(folder->get(), &status) != 0 ||
      (status.f_flags & ST_RDONLY) != 0 || std::ranges::count(kSpecialTypes, status.f_type) > 0) {
    return std::nullopt;
  }
  if (!may_write(*folder)) {
    const target::FileUser user(process.credentials());
    if (!may_write(*folder)) return std::nullopt;
  }
  return Place{path, std::move(*folder), (status.f_flags & ST_NOEXEC) == 0};
}

std::vector<std::string> other_mounts(const target::Process& process) {
  if (process.shares_namespace("mnt")) return {};  // on the host, these are not the process's own
  auto mounts = target::parse_mountinfo(process.read("mountinfo").value_or(""));
  std::erase_if(mounts, [](const target::Mount& mount) {
    return std::ranges::count(kLocalTypes, mount.type) == 0 || mount.point.starts_with("/proc/") ||
           mount.point.starts_with("/sys/");
  });
  // Memory before disk: a volume may be watched, or outlive the container.
  std::ranges::stable_partition(mounts, [](const target::Mount& mount) { return mount.type == "tmpfs"; });
  std::vector<std::string> paths;
  paths.reserve(mounts.size());
  for (const target::Mount& mount : mounts) paths.push_back(mount.point);
  return paths;
}

}  // namespace

Result<std::vector<Place>> find_places(const target::Process& process, const std::string& temporary_folder) {
  HP_TRY(const target::RootFs root, process.root());
  std::vector<std::string> paths{temporary_folder, "/tmp", "/dev/shm", "/var/tmp"};
  std::ranges::move(other_mounts(process), std::back_inserter(paths));
  std::vector<Place> places;
  for (const std::string& path : paths) {
    if (places.size() == kMaxPlaces || std::ranges::count(places, path, &Place::path) > 0) continue;
    if (auto place = examine(process, root, path)) places.push_back(std::move(*place));
  }
  return places;
}

StagedFile::StagedFile(const target::Process& process, const Place& place, std::string name)
    : credentials_(process.credentials()),
      folder_path_(place.path == "/" ? "" : place.path),
      name_(std::move(name)),
      folder_(fcntl(place.folder.get(), F_DUPFD_CLOEXEC, 0)) {}

// As the target's user if it may write there, else as ourselves. `attempt` is told whose the file will be.
template <typename Create>
Result<> StagedFile::create(Create attempt) {
  const mode_t old_mask = umask(0);
  bool made = false;
  {
    const target::FileUser user(credentials_);
    made = attempt(user.active());
  }
  if (!made && (errno == EACCES || errno == EPERM)) made = attempt(false);
  umask(old_mask);
  if (made) return {};
  folder_.reset();  // whatever has that name is not ours
  if (errno == EOVERFLOW) {
    return fail_with_fix(
        fmt::format("cannot create a file in {}/: it belongs to a user namespace that lacks hotprobe's user",
                    folder_path_),
        "give hotprobe the capabilities SETUID and SETGID, so that it can write as the target's user",
        ErrorKind::denied);
  }
  return fail_errno("cannot create a file in {}/", folder_path_);
}

Result<StagedFile> StagedFile::library(const target::Process& process, const Place& place,
                                       target::Journal& journal) {
  HP_TRY(std::string name, journal.new_file_name(place.path, probe_build_tag(), ".so"));
  StagedFile file(process, place, std::move(name));
  HP_CHECK(file.create([&](bool owned_by_target) {
    file.descriptor_.reset(openat(file.folder_.get(), file.name_.c_str(),
                                  O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC,
                                  owned_by_target ? 0500 : 0555));
    return static_cast<bool>(file.descriptor_);
  }));
  const auto written = write_all(file.descriptor_.get(), embedded::clr_probe());
  file.descriptor_.reset();
  if (!written) return wrap(written.error(), place.path);
  return file;
}

Result<StagedFile> StagedFile::socket(const target::Process& process, const Place& place,
                                      target::Journal& journal) {
  HP_TRY(std::string name, journal.new_file_name(place.path, "", ""));
  if (place.path.size() + 1 + name.size() > target::kMaxSocketPath) {
    return fail("{} is too long a path for a socket", place.path);
  }
  StagedFile file(process, place, std::move(name));
  const sockaddr_un address = target::socket_address(target::path_of(file.folder_) + "/" + file.name_);
  HP_CHECK(file.create([&](bool owned_by_target) {
    // Made as that user, because only its owner may set its mode.
    file.descriptor_.reset(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    // Whoever connects is checked to be the target.
    return fchmod(file.descriptor_.get(), owned_by_target ? 0600 : 0666) == 0 &&
           bind(file.descriptor_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }));
  if (listen(file.descriptor_.get(), 16) != 0) return fail_errno("cannot listen in {}", place.path);
  return file;
}

bool StagedFile::remove() {
  const auto try_unlink = [&] { return unlinkat(folder_.get(), name_.c_str(), 0) == 0 || errno == ENOENT; };
  if (!folder_ || try_unlink()) return true;
  const target::FileUser user(credentials_);
  return try_unlink();
}

StagedFile::~StagedFile() {
  remove();
}

std::string probe_build_tag() {
  return fmt::format("{:08x}-", static_cast<uint32_t>(std::hash<std::string_view>()(embedded::clr_probe())));
}

bool is_probe_file(std::string_view path) {
  const std::string_view name = base_name(path);
  return (name.starts_with(".hotprobe-") || name.starts_with("memfd:hotprobe-")) && name.contains(".so");
}

}  // namespace hotprobe::dotnet::clr
