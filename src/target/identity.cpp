#include "target/identity.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/text.h"

namespace hotprobe::target {
namespace {

bool drop_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  return syscall(SYS_capset, &header, none.data()) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

void close_between(unsigned first, unsigned last) {
  if (first > last || syscall(SYS_close_range, first, last, 0) == 0) return;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  for (rlim_t fd = first; fd <= last && fd < limit.rlim_cur; ++fd) close(static_cast<int>(fd));
}

}  // namespace

Result<Identity> Identity::of(const Process& process, Pids pids) {
  Identity identity;
  identity.credentials_ = process.credentials();
  identity.may_set_user_ = we_have_capability(CAP_SETUID) && we_have_capability(CAP_SETGID);
  const auto open_entry = [&](const std::string& name, int flags) -> Result<Fd> {
    Fd fd(openat(process.folder(), name.c_str(), flags | O_CLOEXEC));
    if (!fd) return process.explain(fail_errno("cannot open {}", name).error());
    return fd;
  };
  for (const std::string kind : {"ipc", "uts", "net", "pid", "mnt"}) {
    if (process.shares_namespace(kind) || (kind == "pid" && pids == Pids::stay)) continue;
    HP_TRY(Fd fd, open_entry("ns/" + kind, O_RDONLY));
    identity.namespaces_.push_back(std::move(fd));
  }
  if (!process.shares_namespace("user")) {
    const auto uid = id_inside(process.read("uid_map").value_or(""), process.credentials().uid);
    const auto gid = id_inside(process.read("gid_map").value_or(""), process.credentials().gid);
    if (!uid || !gid) return fail("process {} has no uid in its own user namespace", process.pid());
    identity.inner_uid_ = *uid;
    identity.inner_gid_ = *gid;
    HP_TRY(identity.user_namespace_, open_entry("ns/user", O_RDONLY));
  }
  HP_TRY(identity.root_, open_entry("root", O_PATH | O_DIRECTORY));
  return identity;
}

// Raw system calls: libc's wrappers would signal the threads that the parent had.
bool Identity::take_user(uid_t uid, gid_t gid) const {
  return syscall(SYS_setresgid, gid, gid, gid) == 0 && syscall(SYS_setresuid, uid, uid, uid) == 0;
}

Identity::Outcome Identity::assume() const {
  // Our memory holds host secrets: the target's user must not be able to read it.
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  if (may_set_user_) syscall(SYS_setgroups, credentials_.groups.size(), credentials_.groups.data());

  // Root enters the user namespace last, while it still may enter the others; its owner enters it first,
  // because that is what gives the right to.
  bool in_user_namespace = user_namespace_ && !may_set_user_ && setns(user_namespace_.get(), 0) == 0;
  bool entered = !namespaces_.empty();
  for (const Fd& fd : namespaces_) entered = entered && setns(fd.get(), 0) == 0;
  if (entered && (fchdir(root_.get()) != 0 || chroot(".") != 0)) return Outcome::failed;
  if (entered && user_namespace_ && !in_user_namespace)
    in_user_namespace = setns(user_namespace_.get(), 0) == 0;

  if (in_user_namespace) {
    if (!take_user(inner_uid_, inner_gid_)) return Outcome::failed;
  } else if (may_set_user_) {
    if (!take_user(credentials_.uid, credentials_.gid)) return Outcome::failed;
  } else if (geteuid() != credentials_.uid) {
    return entered ? Outcome::failed : Outcome::outside;
  }
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  if (!drop_capabilities()) return Outcome::failed;
  return entered ? Outcome::entered : Outcome::outside;
}

void close_all_but(std::span<const int> kept) {
  unsigned first = 0;
  for (const int fd : kept) {
    if (fd > 0) close_between(first, fd - 1);
    first = fd + 1;
  }
  close_between(first, ~0U);
}

FileUser::FileUser(const Credentials& credentials)
    : previous_uid_(setfsuid(credentials.uid)),
      previous_gid_(setfsgid(credentials.gid)),
      active_(static_cast<uid_t>(setfsuid(credentials.uid)) == credentials.uid) {}

FileUser::~FileUser() {
  const int saved_errno = errno;
  setfsuid(previous_uid_);
  setfsgid(previous_gid_);
  errno = saved_errno;
}

std::optional<uint32_t> id_inside(std::string_view map, uint32_t outside) {
  while (!map.empty()) {
    const auto range = parse_ids(take_until(map, '\n'));
    if (range.size() == 3 && outside >= range[1] && outside - range[1] < range[2]) {
      return range[0] + (outside - range[1]);
    }
  }
  return std::nullopt;
}

}  // namespace hotprobe::target
