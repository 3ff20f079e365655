#include "target/turn.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "target/journal.h"

namespace hotprobe::target {
namespace {

// Longer than a detach. Past it the agent is stuck, and its probe has left by itself.
constexpr int64_t kHandOverNs = 12 * kSecond;
constexpr int64_t kLookNs = 20 * kMillisecond;

constexpr off_t kAgentByte = 0;
constexpr off_t held_byte(pid_t pid) {
  return off_t{2} * pid;
}
constexpr off_t wanted_byte(pid_t pid) {
  return held_byte(pid) + 1;
}

// A worker has one target in its life, and must not wait for itself to leave it.
pid_t held_here = 0;

std::string locks_path() {
  return agent_state_folder() + "/agent.locks";
}

Fd open_locks(int flags = 0) {
  return Fd(open(locks_path().c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | flags, 0600));
}

bool lock(const Fd& file, short type, off_t byte) {
  struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return fcntl(file.get(), F_OFD_SETLK, &range) == 0;
}

bool is_locked_by_another(const Fd& file, off_t byte) {
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return fcntl(file.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

}  // namespace

std::string agent_state_folder() {
  return state_folders().front();
}

Turn Turn::claim(const Process& process) {
  if (process.pid() == held_here) return Turn(Fd());
  Fd file = open_locks();
  if (file && lock(file, F_RDLCK, wanted_byte(process.pid()))) {
    const Deadline deadline = Deadline::after(kHandOverNs);
    while (is_locked_by_another(file, held_byte(process.pid())) && !deadline.passed()) sleep_ns(kLookNs);
  }
  return Turn(std::move(file));
}

Result<Turn> Turn::open_as_agent() {
  const std::string folder = agent_state_folder();
  const char* fix = "set HOTPROBE_STATE_DIR to a new folder in a writable place";
  struct stat status{};
  if ((mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) || lstat(folder.c_str(), &status) != 0)
    return fail_with_fix(fail_errno("cannot make the state folder {}", folder).error().message, fix);
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 022) != 0)
    return fail_with_fix(fmt::format("{} is not a folder that only this user can write", folder), fix);
  Fd file = open_locks(O_CREAT);
  if (!file) return fail_with_fix(fail_errno("cannot write in {}", folder).error().message, fix);
  if (!lock(file, F_WRLCK, kAgentByte))
    return fail_with_fix("another agent runs with the state folder " + folder, "see: hotprobe agent status");
  return Turn(std::move(file));
}

// Each side locks its own byte before it looks at the other's, so they cannot both go ahead.
Result<Turn> Turn::hold(pid_t pid) {
  Turn turn(open_locks());
  if (turn.file_ && (!lock(turn.file_, F_WRLCK, held_byte(pid)) || turn.is_wanted(pid)))
    return Failure(Error{.message = "another hotprobe has it", .kind = ErrorKind::busy});
  held_here = pid;
  return turn;
}

bool Turn::is_wanted(pid_t pid) const {
  return is_locked_by_another(file_, wanted_byte(pid));
}

void Turn::remove_file() {
  unlink(locks_path().c_str());
}

bool Turn::agent_runs() {
  return is_locked_by_another(open_locks(), kAgentByte);
}

}  // namespace hotprobe::target
