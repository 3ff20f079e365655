#include "target/process.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <ctime>

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "target/security_module.h"

namespace hotprobe::target {
namespace {

constexpr size_t kMaxCommandBytes = 4096;

uint64_t mask_field(std::string_view status, std::string_view key) {
  return parse_number<uint64_t>(find_field(status, key), 16).value_or(0);
}

Failure no_such_process(pid_t pid) {
  return Failure(
      Error{.message = fmt::format("no such process: {} (hotprobe ps lists the .NET and PHP processes)", pid),
            .error_number = ESRCH});
}

}  // namespace

Result<Process> Process::open(pid_t pid) {
  Process process;
  process.pid_ = pid;
  process.folder_.reset(::open(fmt::format("/proc/{}", pid).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!process.folder_)
    return errno == ENOENT ? no_such_process(pid) : fail_errno("cannot open /proc/{}", pid);
  // The reads below fail if the pid was reused between these two steps.
  process.pidfd_.reset(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));

  HP_TRY(const std::string status, process.read("status"));
  const auto stat = parse_stat(process.read("stat").value_or(""));
  const auto uids = parse_ids(find_field(status, "Uid:"));
  const auto gids = parse_ids(find_field(status, "Gid:"));
  if (!stat || uids.size() < 2 || gids.size() < 2) return no_such_process(pid);
  if (const auto owner = parse_number<pid_t>(find_field(status, "Tgid:")); owner && *owner != pid) {
    return fail("{} is a thread of process {}; give that pid", pid, *owner);
  }
  if (stat->state == 'Z') return fail_with_code(ESRCH, fmt::format("process {} has exited", pid));

  const auto ns_pids = parse_ids(find_field(status, "NSpid:"));
  process.ns_pid_ = ns_pids.empty() ? pid : static_cast<pid_t>(ns_pids.back());
  process.start_ticks_ = stat->start_ticks;
  if (clockid_t clock{}; clock_getcpuclockid(pid, &clock) == 0) process.cpu_clock_ = clock;
  process.name_ = stat->name;
  process.credentials_ = {uids[1], gids[1], parse_ids(find_field(status, "Groups:"))};
  return process;
}

bool Process::alive() const {
  if (pidfd_) return !wait_readable(pidfd_.get(), Deadline::after(0));
  const auto stat = parse_stat(read("stat").value_or(""));
  return stat && stat->state != 'Z' && stat->state != 'X';
}

Failure Process::explain(const Error& error) const {
  Error explained = error;
  const bool has_rights = we_have_capability(CAP_SYS_PTRACE) || geteuid() == credentials_.uid;
  const auto blame = error.kind == ErrorKind::denied && has_rights
                         ? blame_label(security_label(getpid()), security_label(pid_))
                         : std::nullopt;
  if (blame) return wrap(*blame, fmt::format("no permission to inspect process {}", pid_));
  if (error.kind == ErrorKind::denied) {
    explained.message =
        fmt::format("no permission to inspect process {}: it runs as uid {}, hotprobe as uid {}", pid_,
                    credentials_.uid, geteuid());
    if (geteuid() == 0) {
      explained.fix = "give hotprobe the capabilities SYS_PTRACE and DAC_OVERRIDE";
    } else if (geteuid() == credentials_.uid) {
      explained.fix = "the process has another group, capabilities or user namespace: run hotprobe as root";
    } else {
      explained.fix = fmt::format(
          "run hotprobe as root (sudo; in a container, with SYS_PTRACE), or as uid {}", credentials_.uid);
    }
  } else if (!alive()) {
    explained = {.message = fmt::format("process {} has exited", pid_), .error_number = ESRCH};
  } else {
    explained.message = fmt::format("process {}: {}", pid_, error.message);
  }
  return Failure(explained);
}

Failure Process::explain_unreadable_memory(int error_number) const {
  const std::string what = fmt::format("cannot read the memory of process {}", pid_);
  Error error = fail_with_code(error_number, what).error();
  if (error.kind != ErrorKind::denied && error_number != ENOSYS) return Failure(error);
  if (const auto blame = blame_yama()) return wrap(*blame, what);
  if (const auto blame = blame_label(security_label(getpid()), security_label(pid_)))
    return wrap(*blame, what);
  error.fix = geteuid() == 0 ? "give hotprobe CAP_SYS_PTRACE, and allow it process_vm_readv"
                             : "run hotprobe as root (sudo), or give it CAP_SYS_PTRACE";
  return Failure(error);
}

Result<std::string> Process::read(const std::string& name, size_t limit) const {
  auto text = read_file_at(folder_.get(), name, limit);
  // Without a pidfd, explain() itself reads "stat".
  if (!text && name != "stat") return explain(text.error());
  return text;
}

Result<std::string> Process::read_link(const std::string& name) const {
  std::array<char, PATH_MAX> link{};
  const ssize_t size = readlinkat(folder_.get(), name.c_str(), link.data(), link.size());
  if (size < 0) return explain(fail_errno("cannot read {}", name).error());
  return std::string(link.data(), size);
}

Result<std::vector<Mapping>> Process::maps() const {
  HP_TRY(const std::string text, read("maps", size_t{256} << 20));
  return parse_maps(text);
}

Result<Environment> Process::environment() const {
  HP_TRY(const std::string text, read("environ"));
  Environment variables;
  for (std::string_view entry : split(text, '\0')) {
    const std::string_view name = take_until(entry, '=');
    if (!name.empty()) variables.emplace(name, entry);
  }
  return variables;
}

std::vector<std::string> Process::arguments() const {
  const std::string text = read("cmdline").value_or("").substr(0, kMaxCommandBytes);
  std::vector<std::string> words;
  for (std::string_view rest = text; !rest.empty();) words.emplace_back(take_until(rest, '\0'));
  return words;
}

std::string Process::command() const {
  const std::string line = mask_command(arguments());
  return valid_utf8(trim(line).empty() ? name_ : trim(line));
}

Result<RootFs> Process::root() const {
  Fd root(openat(folder_.get(), "root", O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!root) return explain(fail_errno("cannot open its root folder").error());
  return RootFs(std::move(root));
}

Result<Fd> Process::open_executable() const {
  const Fd located(openat(folder_.get(), "exe", O_PATH | O_CLOEXEC));
  if (!located) return explain(fail_errno("cannot open its program").error());
  return reopen_regular_file(located);
}

Result<Fd> Process::open_mapped_file(const Mapping& mapping) const {
  const std::string link = fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end);
  if (const Fd located(openat(folder_.get(), link.c_str(), O_PATH | O_CLOEXEC)); located) {
    return reopen_regular_file(located);
  }
  if (read_link("exe").value_or("") == mapping.path + (mapping.deleted ? " (deleted)" : "")) {
    return open_executable();
  }
  if (mapping.deleted) return fail("{} was deleted or replaced", mapping.path);
  HP_TRY(const RootFs files, root());
  return files.open_file(mapping.path);
}

bool Process::shares_namespace(const std::string& kind) const {
  struct stat ours{};
  struct stat theirs{};
  if (stat(("/proc/self/ns/" + kind).c_str(), &ours) != 0) return true;
  return fstatat(folder_.get(), ("ns/" + kind).c_str(), &theirs, 0) == 0 && ours.st_ino == theirs.st_ino;
}

bool Process::handles_signal(int signal) const {
  return (mask_field(read("status").value_or(""), "SigCgt:") >> (signal - 1) & 1) != 0;
}

std::optional<int64_t> Process::cpu_time_ns() const {
  timespec time{};
  if (!cpu_clock_ || clock_gettime(*cpu_clock_, &time) != 0) return std::nullopt;
  // A process that has exited keeps its number and its time until it is reaped, which empties its folder.
  if (faccessat(folder(), "stat", F_OK, 0) != 0) return std::nullopt;
  return time.tv_sec * kSecond + time.tv_nsec;
}

std::vector<pid_t> list_pids() {
  std::vector<pid_t> pids;
  for (const std::string& name : list_folder_at(AT_FDCWD, "/proc").value_or(std::vector<std::string>())) {
    if (const auto pid = parse_number<pid_t>(name)) pids.push_back(*pid);
  }
  std::ranges::sort(pids);
  return pids;
}

bool we_have_capability(int bit) {
  return (mask_field(read_file("/proc/self/status", 1 << 20).value_or(""), "CapEff:") >> bit & 1) != 0;
}

}  // namespace hotprobe::target
