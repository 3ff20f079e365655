#include "kube/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace hotprobe::kube {
namespace {

constexpr size_t kMaxOutputBytes = size_t{256} << 20;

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

Result<Subprocess> Subprocess::start(const std::vector<std::string>& words, bool own_group) {
  HP_TRY(Pipe input, Pipe::open());
  HP_TRY(Pipe output, Pipe::open());
  HP_TRY(Pipe errors, Pipe::open());
  const ChildProcess::Options options{
      .streams = {input.reader.get(), output.writer.get(), errors.writer.get()}, .own_group = own_group};
  HP_TRY(ChildProcess process, ChildProcess::start(words, options));
  for (const Fd* fd : {&input.writer, &output.reader, &errors.reader}) set_nonblocking(*fd);
  return Subprocess{std::move(input.writer), std::move(output.reader), std::move(errors.reader),
                    std::move(process)};
}

Result<Finished> run_to_end(const std::vector<std::string>& words, std::string_view input,
                            Deadline deadline) {
  HP_TRY(Subprocess child, Subprocess::start(words, /*own_group=*/false));
  Finished finished;
  while ((child.output || child.errors) && !deadline.passed()) {
    if (finished.output.size() + finished.errors.size() > kMaxOutputBytes)
      return fail("{} printed more than {}", words.front(), format_bytes(kMaxOutputBytes));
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
  const auto status = child.process.exit_status(deadline.remaining_ns());
  if (!status || child.output || child.errors) return fail("{} did not finish in time", words.front());
  finished.status = shell_status(*status);
  return finished;
}

}  // namespace hotprobe::kube
