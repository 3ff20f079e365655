#include "device/relay.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <tuple>

#include "device/sockets.h"

namespace hotprobe::device {
namespace {

constexpr size_t kBufferBytes = 128 << 10;

bool would_block() {
  return errno == EAGAIN || errno == EINTR;
}

// One direction.
class Flow {
 public:
  Flow(int from, int to) : from_(from), to_(to) {}

  bool wants_input() const { return open_ && pending_.empty(); }
  bool has_output() const { return !pending_.empty(); }
  bool done() const { return !open_ && pending_.empty(); }

  // What was read is the output, unless replace_output() follows.
  std::string_view read() {
    const ssize_t size = recv(from_, buffer_->data(), buffer_->size(), MSG_DONTWAIT);
    if (size == 0 || (size < 0 && !would_block())) open_ = false;
    pending_ = {buffer_->data(), size > 0 ? static_cast<size_t>(size) : 0};
    return pending_;
  }

  std::string_view replace_output(std::string bytes) {
    replacement_ = std::move(bytes);
    pending_ = replacement_;
    return pending_;
  }

  void end_input() { open_ = false; }

  // False if the reader has gone.
  bool write() {
    if (pending_.empty()) return true;
    const ssize_t size = send(to_, pending_.data(), pending_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size >= 0) pending_.remove_prefix(size);
    if (size >= 0 || would_block()) return true;
    pending_ = {};
    open_ = false;
    return false;
  }

  // True once.
  bool has_just_ended() { return done() && !std::exchange(ended_, true); }

 private:
  using Buffer = std::array<char, kBufferBytes>;
  int from_;
  int to_;
  // Not cleared, so a page that no byte has passed through takes no memory.
  std::unique_ptr<Buffer> buffer_ = std::make_unique_for_overwrite<Buffer>();
  std::string replacement_;
  std::string_view pending_;
  bool open_ = true;
  bool ended_ = false;
};

pollfd interest(int socket, const Flow& from_it, const Flow& to_it, bool in_hang_up) {
  const int events = (from_it.wants_input() ? POLLIN : 0) | (to_it.has_output() ? POLLOUT : 0);
  return {events != 0 || in_hang_up ? socket : -1, static_cast<short>(events), 0};
}

// Turns what `down` has just read into its payload. Only the latest pings need an answer.
Result<std::string_view> unframe(FrameDecoder& frames, Flow& down, std::string_view bytes,
                                 std::string& pongs) {
  std::string data;
  std::string replies;
  HP_CHECK(frames.feed(bytes, data, replies));
  if (!replies.empty()) pongs = std::move(replies);
  if (frames.closed()) down.end_input();
  return down.replace_output(std::move(data));
}

}  // namespace

Result<RelayEnd> relay(const Fd& tool, RuntimeConnection& runtime, std::string_view request,
                       const std::function<bool(std::string_view)>& carry_on) {
  const int far = runtime.socket.get();
  Flow up(tool.get(), far);
  Flow down(far, tool.get());
  std::string pongs;
  up.replace_output(runtime.encoded(request));

  std::optional<RelayEnd> end;
  while (!end) {
    std::array sockets{interest(tool.get(), up, down, up.done()), interest(far, down, up, false)};
    poll(sockets.data(), sockets.size(), kTickNs / kMillisecond);
    const bool tool_hung_up = up.done() && (sockets[0].revents & (POLLHUP | POLLERR)) != 0;

    if (up.wants_input() && sockets[0].revents != 0) {
      const std::string_view bytes = up.read();
      if (runtime.frames && !bytes.empty()) up.replace_output(binary_frame(bytes));
    }
    if (!up.has_output() && !pongs.empty()) up.replace_output(std::exchange(pongs, ""));
    up.write();
    // A WebSocket cannot be half closed.
    if (up.has_just_ended() && !runtime.frames) shutdown(far, SHUT_WR);

    std::string_view answer;
    if (down.wants_input() && sockets[1].revents != 0) answer = down.read();
    if (runtime.frames && !answer.empty()) {
      HP_TRY(answer, unframe(*runtime.frames, down, answer, pongs));
    }
    if (!carry_on(answer)) {
      end = RelayEnd::stopped;
    } else if (tool_hung_up || !down.write()) {
      end = RelayEnd::tool_closed;
    } else if (down.done()) {
      end = RelayEnd::runtime_closed;
    }
  }
  if (runtime.frames && !up.has_output()) std::ignore = send_all(far, close_frame(), Deadline::after(0));
  return *end;
}

}  // namespace hotprobe::device
