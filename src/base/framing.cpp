#include "base/framing.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <tuple>

#include "base/bytes.h"
#include "base/text.h"

namespace hotprobe::framing {

std::string encode(char kind, std::string_view bytes) {
  std::string encoded(1, kind);
  append_raw(encoded, static_cast<uint32_t>(bytes.size()));
  encoded += bytes;
  return encoded;
}

void Decoder::feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(taken_, 0));
  buffer_ += bytes;
}

Result<std::optional<Frame>> Decoder::next() {
  const std::string_view rest = std::string_view(buffer_).substr(taken_);
  ByteReader reader(rest);
  Frame frame{reader.read<char>()};
  const auto size = reader.read<uint32_t>();
  if (!reader.ok()) return std::nullopt;
  if (!kinds_.contains(frame.kind) || size > max_bytes_) {
    return fail("the other side does not speak hotprobe's protocol: it sent '{}'",
                printable(rest.substr(0, 80)));
  }
  frame.bytes = reader.bytes(size);
  if (!reader.ok()) return std::nullopt;
  taken_ += reader.offset();
  // The agent has a decoder for each worker, and must not keep the room of each one's largest frame.
  if (taken_ == buffer_.size()) {
    feed({});
    buffer_.shrink_to_fit();
  }
  return frame;
}

Channel::Channel(Fd input, std::string_view kinds, size_t max_bytes, Fd output)
    : input_(std::move(input)), output_(std::move(output)), decoder_(kinds, max_bytes) {
  for (const int each : {fd(), this->output()}) fcntl(each, F_SETFL, fcntl(each, F_GETFL) | O_NONBLOCK);
}

Result<> Channel::flush() {
  while (queued() > 0) {
    const ssize_t size = write(output(), queued_.data() + sent_, queued());
    if (size < 0 && errno != EAGAIN && errno != EINTR)
      return fail_with_code(ECONNRESET, "the other side has gone");
    if (size < 0) break;
    sent_ += size;
  }
  if (sent_ > queued()) queued_ = queued_.substr(std::exchange(sent_, 0));
  return {};
}

Result<> Channel::drain(Deadline deadline) {
  for (;;) {
    HP_CHECK(flush());
    if (queued() == 0) return {};
    if (!wait_writable(output(), deadline)) return fail_with_code(ETIMEDOUT, "the other side does not read");
  }
}

Result<std::optional<Frame>> Channel::receive() {
  for (;;) {
    HP_TRY(std::optional<Frame> frame, decoder_.next());
    if (frame) return frame;
    std::array<char, 16384> block;
    const ssize_t size = read(fd(), block.data(), block.size());
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
    if (size <= 0) return fail_with_code(ECONNRESET, "the other side has gone");
    decoder_.feed({block.data(), static_cast<size_t>(size)});
  }
}

Result<Frame> Channel::await(Deadline deadline) {
  for (;;) {
    std::ignore = flush();  // what it has sent before it went still counts
    HP_TRY(std::optional<Frame> frame, receive());
    if (frame) return std::move(*frame);
    if (!wait_readable(fd(), deadline)) return fail_with_code(ETIMEDOUT, "the other side does not answer");
  }
}

}  // namespace hotprobe::framing
