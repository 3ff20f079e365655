#include "target/root_fs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <vector>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::target {
namespace {

mode_t type_of(const Fd& fd) {
  struct stat status{};
  return fstat(fd.get(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool is_on_procfs(const Fd& fd) {
  struct statfs status{};
  return fstatfs(fd.get(), &status) == 0 && status.f_type == PROC_SUPER_MAGIC;
}

}  // namespace

std::string path_of(const Fd& fd) {
  return fmt::format("/proc/self/fd/{}", fd.get());
}

Result<Fd> reopen_regular_file(const Fd& located) {
  // Some files of /proc are regular and yet block, or lose their content, when they are read.
  if (type_of(located) != S_IFREG || is_on_procfs(located)) return fail("not a regular file");
  // O_NONBLOCK: a lease on the file would otherwise hold us up.
  Fd file(open(path_of(located).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return fail_errno("cannot open");
  return file;
}

Result<Fd> RootFs::locate(const std::string& path) const {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  Fd found(static_cast<int>(syscall(SYS_openat2, root_.get(), path.c_str(), &how, sizeof how)));
  if (found) return found;
  // EAGAIN: a rename or mount somewhere raced with a "..".
  if (errno == ENOSYS || errno == EPERM || errno == EAGAIN) return locate_by_walking(path);
  return fail_errno("{}", path);
}

Result<Fd> RootFs::locate_by_walking(const std::string& path) const {
  std::vector<Fd> trail;  // ".." goes back along it, so the kernel never resolves one
  std::string rest = path;
  for (int links = 0; !rest.empty();) {
    std::string_view after = rest;
    const std::string name(take_until(after, '/'));
    rest = std::string(after);
    if (name == ".." && !trail.empty()) trail.pop_back();
    if (name.empty() || name == "." || name == "..") continue;

    const int folder = trail.empty() ? root_.get() : trail.back().get();
    Fd next(openat(folder, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!next) return fail_errno("{}", path);
    if (type_of(next) != S_IFLNK) {
      trail.push_back(std::move(next));
      continue;
    }
    std::array<char, PATH_MAX> link{};
    const ssize_t size = readlinkat(next.get(), "", link.data(), link.size());
    if (size <= 0 || ++links > 40 || is_on_procfs(next)) return fail_with_code(ELOOP, path);
    if (link[0] == '/') trail.clear();
    rest = fmt::format("{}/{}", std::string_view(link.data(), size), rest);
  }
  if (!trail.empty()) return std::move(trail.back());
  Fd root(fcntl(root_.get(), F_DUPFD_CLOEXEC, 0));
  if (!root) return fail_errno("{}", path);
  return root;
}

Result<Fd> RootFs::locate_folder(const std::string& path) const {
  HP_TRY(Fd folder, locate(path));
  if (type_of(folder) != S_IFDIR) return fail_with_code(ENOTDIR, path);
  return folder;
}

Result<Fd> RootFs::open_file(const std::string& path) const {
  HP_TRY(const Fd located, locate(path));
  auto file = reopen_regular_file(located);
  if (!file) return wrap(file.error(), path);
  return file;
}

Result<std::string> RootFs::read_file(const std::string& path, size_t limit) const {
  HP_TRY(const Fd file, open_file(path));
  return read_to_end(file.get(), limit);
}

}  // namespace hotprobe::target
