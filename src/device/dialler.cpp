#include "device/dialler.h"

#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "device/sockets.h"

namespace hotprobe::device {

namespace ipc = dotnet::ipc;

Dialler::Dialler(std::string place, Dial dial, bool patient, Observer observer)
    : place_(std::move(place)), dial_(std::move(dial)), patient_(patient), observer_(std::move(observer)) {
  stand_in_.pid = getpid();
  std::ranges::copy(random_hex(stand_in_.cookie.size()), stand_in_.cookie.begin());
}

Result<Advertisement> Dialler::ask(Deadline deadline) const {
  HP_TRY(const Fd socket, dial_());
  HP_TRY(const std::string request, ipc::encode_request(ipc::kProcessInfo, ""));
  const bool sent = send_all(socket.get(), request, deadline).has_value();
  while (sent && !wait_readable(socket.get(), Deadline::after(kTickNs))) {
    if (deadline.passed() || observer_.cancelled())
      return Failure(
          Error{.message = place_ + " accepts a connection but does not answer", .error_number = ETIMEDOUT});
  }
  if (!sent || has_closed(socket.get())) return fail("nothing listens behind {}", place_);

  const Deadline rest = Deadline::after(5 * kSecond);
  const auto header = receive_exactly(socket.get(), ipc::kHeaderBytes, rest);
  const auto size = header ? ipc::parse_reply_header(*header) : Failure(header.error());
  if (!size) return fail("what answers at {} is not a .NET runtime", place_);
  HP_TRY(const std::string body, receive_exactly(socket.get(), *size, rest));
  HP_TRY(const ipc::Reply reply, ipc::parse_reply(*header + body));
  if (reply.error != 0) return stand_in_;
  HP_TRY(const ipc::ProcessInfo info, ipc::parse_process_info(ipc::kProcessInfo, reply.payload));
  return Advertisement{info.cookie, info.pid};
}

Result<Advertisement> Dialler::identify(Deadline deadline) {
  const Result<Advertisement> runtime = ask(deadline);
  if (!runtime && runtime.error().error_number == ETIMEDOUT) return runtime;
  const std::lock_guard lock(mutex_);
  if (current_ && (!runtime || runtime->cookie != current_->cookie)) {
    observer_.step(fmt::format("Runtime {} has left", current_->pid));
    current_.reset();
  }
  if (runtime && !std::exchange(current_, *runtime))
    observer_.step(fmt::format("Runtime {} answers at {}", runtime->pid, place_));
  return runtime;
}

// Only a question of its own could tell who listens, so whoever does is taken to be the one that is meant.
Result<RuntimeConnection> Dialler::connect(const std::optional<Advertisement>& /*meant*/) {
  if (patient_ && !observer_.cancelled()) {
    if (const auto runtime = identify(Deadline::after(10 * kSecond)); !runtime) {
      sleep_ns(kTickNs);
      return Failure(Error{.message = runtime.error().message, .error_number = EAGAIN});
    }
  }
  HP_TRY(Fd socket, dial_());
  return RuntimeConnection{std::move(socket)};
}

}  // namespace hotprobe::device
