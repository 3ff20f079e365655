#include "kube/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace hotprobe::kube {
namespace {

constexpr size_t kMostOutputBytes = size_t{256} << 20;

}  // namespace

Result<Pipe> Pipe::open() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return fail_errno("cannot make a pipe");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

void set_nonblocking(const Fd& fd) {
  fcntl(fd.get(), F_SETFL, fcntl(fd.get(), F_GETFL) | O_NONBLOCK);
}

std::string read_available(Fd& fd) {
  if (!fd) return {};
  std::array<char, 1 << 16> buffer;
  const ssize_t size = read(fd.get(), buffer.data(), buffer.size());
  if (size > 0) return {buffer.data(), static_cast<size_t>(size)};
  if (size == 0 || (errno != EAGAIN && errno != EINTR)) fd.reset();
  return {};
}

Result<Subprocess> Subprocess::start(const std::vector<std::string>& words, Signals signals) {
  HP_TRY(Pipe input, Pipe::open());
  HP_TRY(Pipe output, Pipe::open());
  HP_TRY(Pipe errors, Pipe::open());
  Subprocess child;
  const ChildProcess::Options options{
      .own_group = signals == Signals::shielded,
      .streams = {input.reader.get(), output.writer.get(), errors.writer.get()}};
  HP_TRY(child.process_, ChildProcess::start(words, options));
  child.input = std::move(input.writer);
  child.output = std::move(output.reader);
  child.errors = std::move(errors.reader);
  for (const Fd* fd : {&child.input, &child.output, &child.errors}) set_nonblocking(*fd);
  return child;
}

Subprocess::Subprocess(Subprocess&& other) noexcept
    : input(std::move(other.input)),
      output(std::move(other.output)),
      errors(std::move(other.errors)),
      process_(std::exchange(other.process_, std::nullopt)) {}

Subprocess::~Subprocess() {
  if (process_) process_->kill_and_reap();
}

int Subprocess::wait() {
  return process_ ? shell_status(process_->wait()) : 0;
}

Result<Finished> run_to_end(const std::vector<std::string>& words, std::string_view input,
                            Deadline deadline) {
  HP_TRY(Subprocess child, Subprocess::start(words, Subprocess::Signals::shared));
  Finished finished;
  while (child.output || child.errors) {
    if (deadline.passed()) return fail("{} did not finish in time", words.front());
    if (finished.output.size() + finished.errors.size() > kMostOutputBytes)
      return fail("{} printed more than {}", words.front(), format_bytes(kMostOutputBytes));
    if (!input.empty()) {
      const ssize_t written = write(child.input.get(), input.data(), input.size());
      input.remove_prefix(written >= 0 ? written : errno == EAGAIN ? 0 : input.size());
    }
    if (input.empty()) child.input.reset();
    std::array<pollfd, 3> waits{
        {{child.input.get(), POLLOUT, 0}, {child.output.get(), POLLIN, 0}, {child.errors.get(), POLLIN, 0}}};
    poll(waits.data(), waits.size(), 1000);
    finished.output += read_available(child.output);
    finished.errors += read_available(child.errors);
  }
  finished.status = child.wait();
  return finished;
}

}  // namespace hotprobe::kube
