#include "dotnet/clr/memfd_holder.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>

#include "base/bytes.h"
#include "base/file.h"
#include "dotnet/clr/embedded.h"
#include "dotnet/clr/staging.h"
#include "host_arch/abi.h"
#include "target/identity.h"

namespace hotprobe::dotnet::clr {
namespace {

constexpr int64_t kEndingNs = 500 * kMillisecond;
constexpr int kLifelineFd = 0;
constexpr int kLibraryFd = 3;
constexpr int kProgramFd = 4;
constexpr unsigned kMemfdExecutable = 0x10;  // MFD_EXEC, from Linux 6.3

bool install_filter() {
  constexpr uint32_t kLoad = BPF_LD | BPF_W | BPF_ABS;
  constexpr uint32_t kIfEqual = BPF_JMP | BPF_JEQ | BPF_K;
  std::array<sock_filter, 9> program{{
      {kLoad, 0, 0, offsetof(seccomp_data, arch)},
      {kIfEqual, 0, 5, arch::kAuditArch},
      {kLoad, 0, 0, offsetof(seccomp_data, nr)},
      {kIfEqual, 4, 0, SYS_read},
      {kIfEqual, 3, 0, SYS_write},
      {kIfEqual, 2, 0, SYS_exit_group},
      {kIfEqual, 1, 0, SYS_execveat},  // whatever it starts stays under this filter
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog filter{program.size(), program.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

// Until the exec it has a copy of our memory, and cannot be traced; after it, it has neither.
[[noreturn]] void become_holder() {
  const pid_t self = getpid();
  std::array name{'h', 'o', 't', 'p', 'r', 'o', 'b', 'e', '\0'};
  const std::array<char*, 2> arguments{name.data(), nullptr};
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && write(kLifelineFd, &self, sizeof self) > 0 &&
      install_filter()) {
    syscall(SYS_execveat, kProgramFd, "", arguments.data(), &arguments[1], AT_EMPTY_PATH);
  }
  _exit(1);
}

// Stays outside of the target's PID namespace, which only a child can enter, and reaps that child.
[[noreturn]] void become_parent(const target::Identity& identity, bool must_enter,
                                std::array<int, 3> descriptors) {
  const target::Identity::Outcome outcome = identity.assume();
  if (outcome == target::Identity::Outcome::failed ||
      (must_enter && outcome != target::Identity::Outcome::entered)) {
    _exit(1);
  }
  for (int& fd : descriptors) fd = fcntl(fd, F_DUPFD, kProgramFd + 1);
  if (dup2(descriptors[0], kLifelineFd) < 0 || dup2(descriptors[1], kLibraryFd) < 0 ||
      dup3(descriptors[2], kProgramFd, O_CLOEXEC) < 0 || chdir("/") != 0) {
    _exit(1);
  }
  target::close_all_but(std::array{kLifelineFd, kLibraryFd, kProgramFd});
  const pid_t holder = fork();
  if (holder == 0) become_holder();
  target::close_all_but({});
  while (holder > 0 && waitpid(holder, nullptr, 0) < 0 && errno == EINTR) continue;
  _exit(0);
}

// From outside the target's mounts, the holder's /proc entry would lead the target into our root. That gives
// nothing away only if the target could already go there through our own entry.
bool must_enter(const target::Process& process) {
  return !process.shares_namespace("pid") ||
         (!process.shares_namespace("mnt") && (geteuid() == 0 || geteuid() != process.credentials().uid));
}

}  // namespace

Result<Fd> make_sealed_memfd(const std::string& name, size_t size, std::string_view content) {
  constexpr unsigned kFlags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
  Fd memory(content.empty() ? -1 : memfd_create(name.c_str(), kFlags | kMemfdExecutable));
  if (!memory) memory.reset(memfd_create(name.c_str(), kFlags));
  // Allocating it here charges it to our memory limit, not to the target's.
  if (!memory || fallocate(memory.get(), 0, 0, static_cast<off_t>(size)) != 0) {
    return fail_errno("cannot make shared memory");
  }
  HP_CHECK(write_all(memory.get(), content));
  const int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL | (content.empty() ? 0 : F_SEAL_WRITE);
  if (fcntl(memory.get(), F_ADD_SEALS, seals) != 0) return fail_errno("cannot seal shared memory");
  return memory;
}

Result<> MemfdHolder::check_rights(const target::Process& process) {
  const bool can_enter =
      (target::we_have_capability(CAP_SYS_ADMIN) && target::we_have_capability(CAP_SYS_CHROOT)) ||
      (geteuid() != 0 && !process.shares_namespace("user"));
  const bool can_be_user = geteuid() == process.credentials().uid ||
                           (target::we_have_capability(CAP_SETUID) && target::we_have_capability(CAP_SETGID));
  if ((must_enter(process) && !can_enter) || !can_be_user) {
    return fail("loading it from memory takes the capabilities SYS_ADMIN, SYS_CHROOT, SETUID and SETGID");
  }
  return {};
}

Result<MemfdHolder> MemfdHolder::start(const target::Process& process, Deadline deadline) {
  HP_CHECK(check_rights(process));
  const std::string_view probe = embedded::clr_probe();
  const std::string name = fmt::format("hotprobe-{}{}.so", probe_build_tag(), random_hex(12));
  HP_TRY(const Fd library, make_sealed_memfd(name, probe.size(), probe));
  HP_TRY(const Fd program, make_sealed_memfd("hotprobe", embedded::holder().size(), embedded::holder()));
  HP_TRY(const auto identity, target::Identity::of(process, target::Identity::Pids::enter));
  const bool entering = must_enter(process);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail_errno("cannot make a socket");

  MemfdHolder holder;
  holder.lifeline_.reset(ends[0]);
  Fd holders_end(ends[1]);
  const auto be_parent = [&]() -> int {
    become_parent(identity, entering, {holders_end.get(), library.get(), program.get()});
  };
  HP_TRY(holder.parent_,
         ChildProcess::fork("the helper that loads it from memory", {.wait_ns = kEndingNs}, be_parent));
  holders_end.reset();

  // Its pid before the exec, and one byte after it.
  const auto ready = receive_exactly(holder.lifeline_.get(), sizeof(pid_t) + 1, deadline);
  if (!ready) return fail("the helper that loads it from memory could not start in the container");
  holder.library_path_ = fmt::format("/proc/{}/fd/{}", ByteReader(*ready).read<pid_t>(), kLibraryFd);
  return holder;
}

MemfdHolder::~MemfdHolder() {
  lifeline_.reset();
  // The container may have stopped the holder. Its parent is then killed, and it dies with that.
  parent_.exit_status(kEndingNs);
}

}  // namespace hotprobe::dotnet::clr
