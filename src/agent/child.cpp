#include "agent/child.h"

#include <fcntl.h>
#include <malloc.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include "base/child_process.h"
#include "base/oom.h"

namespace hotprobe::agent {
namespace {

constexpr rlim_t kChildHeapBytes = rlim_t{512} << 20;
constexpr int kPassedFd = STDERR_FILENO + 1;
constexpr int64_t kExitNs = 20 * kMillisecond;

std::atomic<bool> told_to_stop = false;

std::vector<pid_t>& unreaped() {
  static std::vector<pid_t> pids;
  return pids;
}

}  // namespace

Result<> Link::send(const Message& message, int64_t patience_ns) {
  return send_all(socket_.get(), encode_message(message), Deadline::after(patience_ns));
}

Result<std::optional<Message>> Link::receive() {
  for (;;) {
    HP_TRY(std::optional<Message> message, reader_.next());
    if (message) return message;
    std::array<char, 16384> block;
    const ssize_t size = recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
    if (size <= 0) return fail_with_code(ECONNRESET, "the other side has gone");
    reader_.feed({block.data(), static_cast<size_t>(size)});
  }
}

Result<Message> Link::await() {
  for (;; wait_readable(socket_.get(), Deadline::after(60 * kSecond))) {
    HP_TRY(std::optional<Message> message, receive());
    if (message) return std::move(*message);
  }
}

Result<Child> Child::start(const char* role, int passed_fd) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail_errno("cannot make a socket");
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);

  std::array<std::string, 3> words{"hotprobe", "agent", role};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  const char* state_folder = std::getenv("HOTPROBE_STATE_DIR");
  std::string variable = state_folder != nullptr ? fmt::format("HOTPROBE_STATE_DIR={}", state_folder) : "";
  const std::array<char*, 2> environment{variable.empty() ? nullptr : variable.data(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  if (passed_fd >= 0) posix_spawn_file_actions_adddup2(&actions, passed_fd, kPassedFd);
  posix_spawn_file_actions_addclosefrom_np(&actions, passed_fd >= 0 ? kPassedFd + 1 : kPassedFd);
  pid_t pid = -1;
  const int status =
      posix_spawn(&pid, "/proc/self/exe", &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0) return fail_with_code(status, "cannot start a child process");
  return Child(pid, std::move(ours));
}

Child::~Child() {
  if (pid_ < 0) return;
  kill(pid_, SIGKILL);
  unreaped().push_back(pid_);
}

void Child::ask_to_stop() const {
  if (pid_ > 0) kill(pid_, SIGTERM);
}

std::string Child::describe_end() {
  int status = 0;
  for (const Deadline deadline = Deadline::after(kExitNs); pid_ > 0 && !deadline.passed();) {
    if (waitpid(pid_, &status, WNOHANG) == pid_) {
      pid_ = -1;
      return describe_exit(status);
    }
    sleep_ns(kMillisecond);
  }
  return "ended unexpectedly";
}

void Child::reap() {
  std::erase_if(unreaped(), [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
}

Result<Link> become_child(const char* name) {
  struct stat status{};
  if (fstat(STDIN_FILENO, &status) != 0 || !S_ISSOCK(status.st_mode))
    return fail_usage("only the agent itself runs this; see hotprobe agent --help");
  prctl(PR_SET_NAME, name);
  const rlimit heap{kChildHeapBytes, kChildHeapBytes};
  setrlimit(RLIMIT_DATA, &heap);
  be_first_oom_victim();  // and not the agent
  release_memory();
  return Link(Fd(STDIN_FILENO));
}

Fd take_passed_fd() {
  fcntl(kPassedFd, F_SETFD, FD_CLOEXEC);
  return Fd(kPassedFd);
}

void catch_signals() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { told_to_stop = true; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    sigaction(signal, &action, &before);
    if (signal == SIGHUP && before.sa_handler == SIG_IGN) sigaction(signal, &before, nullptr);  // under nohup
  }
}

bool is_told_to_stop() {
  return told_to_stop;
}

void release_memory() {
  malloc_trim(0);
}

}  // namespace hotprobe::agent
