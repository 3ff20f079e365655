#include "kube/node/worker.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <tuple>

#include "base/file.h"
#include "base/oom.h"
#include "base/text.h"

namespace hotprobe::kube::node {
namespace {

constexpr int64_t kGraceNs = 20 * kSecond;

// The reader is our side, and the writer the command's.
Result<Pipe> open_terminal() {
  Fd ours(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  std::array<char, 64> name{};
  if (!ours || unlockpt(ours.get()) != 0 || ptsname_r(ours.get(), name.data(), name.size()) != 0)
    return fail_errno("cannot make a terminal");
  Fd theirs(open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios modes{};
  if (!theirs || tcgetattr(theirs.get(), &modes) != 0) return fail_errno("cannot open {}", name.data());
  cfmakeraw(&modes);  // the user's own terminal echoes and ends lines
  tcsetattr(theirs.get(), TCSANOW, &modes);
  return Pipe{std::move(ours), std::move(theirs)};
}

// Returns an exit status if it fails.
int become_command(std::vector<std::string> words, const std::array<int, 3>& streams, bool colour) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  setsid();
  for (int stream = 0; stream < 3; ++stream) dup2(streams[stream], stream);
  ioctl(STDOUT_FILENO, TIOCSCTTY, 0);
  be_first_oom_victim();  // and not the agent, which shares the pod's limit
  if (!colour) setenv("NO_COLOR", "1", 1);
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execv("/proc/self/exe", arguments.data());
  return 127;
}

}  // namespace

// A name with the right extension for a pipe, so that nothing is stored on the node.
Result<std::string> Worker::open_file(const std::string& extension) {
  if (extension.contains('/')) return fail_usage("'{}' is not an extension", extension);
  HP_TRY(Pipe pipe, Pipe::open());
  file = std::move(pipe.reader);
  file_writer_ = std::move(pipe.writer);
  const std::string link = "/dev/shm/hotprobe-" + random_hex(16) + extension;
  if (symlink(fmt::format("/proc/{}/fd/{}", getpid(), file_writer_.get()).c_str(), link.c_str()) != 0)
    return fail_errno("cannot make {}", link);
  return file_link_ = link;
}

Result<std::unique_ptr<Worker>> Worker::start(const SessionOptions& options, pid_t target) {
  std::unique_ptr<Worker> worker(new Worker);
  std::vector<std::string> words{"hotprobe", options.command.front(), std::to_string(target)};
  words.insert(words.end(), options.command.begin() + 1, options.command.end());
  if (!options.file.empty()) {
    HP_TRY(const std::string path, worker->open_file(options.file));
    words.push_back("--output=" + path);
  }

  const bool has_terminal = !options.window.empty();
  HP_TRY(Pipe input, Pipe::open());
  HP_TRY(Pipe output, has_terminal ? open_terminal() : Pipe::open());
  HP_TRY(Pipe messages, Pipe::open());
  worker->input_ =
      has_terminal ? Fd(fcntl(output.reader.get(), F_DUPFD_CLOEXEC, 0)) : std::move(input.writer);
  worker->output = std::move(output.reader);
  worker->messages = std::move(messages.reader);
  for (const Fd* fd : {&worker->input_, &worker->output, &worker->messages, &worker->file})
    set_nonblocking(*fd);
  worker->resize(options.window);

  const int reader = has_terminal ? output.writer.get() : input.reader.get();
  const auto run = [&] {
    return become_command(std::move(words), {reader, output.writer.get(), messages.writer.get()},
                          !options.no_colour);
  };
  HP_TRY(worker->process_, ChildProcess::fork("the command", {SIGKILL}, run));
  return worker;
}

Worker::~Worker() {
  stop();
  // It must not block on what nobody reads, while it lets go of the target.
  for (const Deadline end = Deadline::after(kGraceNs); process_ && !status() && !end.passed();
       sleep_ns(10 * kMillisecond)) {
    for (Fd* stream : {&output, &messages, &file}) read_available(*stream);
  }
  process_ = {};
  if (!file_link_.empty()) unlink(file_link_.c_str());
}

void Worker::type(std::string_view bytes) {
  std::ignore = write_all(input_.get(), bytes);
}

void Worker::resize(std::string_view window) const {
  winsize size{};
  size.ws_col = parse_number<uint16_t>(take_until(window, 'x')).value_or(0);
  size.ws_row = parse_number<uint16_t>(window).value_or(0);
  ioctl(output.get(), TIOCSWINSZ, &size);
}

void Worker::stop() {
  // A second signal would end it before it has cleaned up.
  if (!std::exchange(stopping_, true)) process_.signal(SIGTERM);
}

std::optional<int> Worker::status() {
  const auto raw = process_.exit_status();
  return raw ? std::optional(shell_status(*raw)) : std::nullopt;
}

}  // namespace hotprobe::kube::node
