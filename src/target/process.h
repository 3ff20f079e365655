#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "target/procfs.h"
#include "target/root_fs.h"

namespace hotprobe::target {

using Environment = std::map<std::string, std::string, std::less<>>;

// As seen from our own user namespace.
struct Credentials {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

// One process, pinned: everything is read through its /proc folder, which never comes to mean another process
// that gets the same pid.
class Process {
 public:
  static Result<Process> open(pid_t pid);

  pid_t pid() const { return pid_; }
  pid_t ns_pid() const { return ns_pid_; }
  const Credentials& credentials() const { return credentials_; }
  uint64_t start_ticks() const { return start_ticks_; }
  int64_t start_unix_ns() const { return unix_from_boot_ticks(start_ticks_); }
  const std::string& name() const { return name_; }  // comm
  int folder() const { return folder_.get(); }

  bool alive() const;
  // Becomes readable when the process exits; -1 before Linux 5.3.
  int exit_fd() const { return pidfd_.get(); }

  // `name` is relative to /proc/PID.
  Result<std::string> read(const std::string& name, size_t limit = size_t{64} << 20) const;
  Result<std::string> read_link(const std::string& name) const;

  Result<std::vector<Mapping>> maps() const;
  Result<Environment> environment() const;  // as it was at exec
  std::vector<std::string> arguments() const;
  std::string command() const;
  Result<RootFs> root() const;
  Result<Fd> open_executable() const;
  // The very file that is mapped, also if it was deleted since, where our rights reach that far.
  Result<Fd> open_mapped_file(const Mapping& mapping) const;

  // `kind` is "mnt", "pid" and so on. A namespace that the kernel lacks counts as shared.
  bool shares_namespace(const std::string& kind) const;
  bool handles_signal(int signal) const;
  std::optional<int64_t> cpu_time_ns() const;

  // Words a failure to read /proc/PID as what it means to the user.
  Failure explain(const Error& error) const;
  // The same for a failure to read its memory, which takes more.
  Failure explain_unreadable_memory(int error_number) const;

 private:
  Process() = default;
  pid_t pid_ = 0;
  pid_t ns_pid_ = 0;
  uint64_t start_ticks_ = 0;
  std::optional<clockid_t> cpu_clock_;
  std::string name_;
  Credentials credentials_;
  Fd folder_;
  Fd pidfd_;
};

std::vector<pid_t> list_pids();

// `bit` is CAP_SYS_ADMIN and so on.
bool we_have_capability(int bit);

}  // namespace hotprobe::target
