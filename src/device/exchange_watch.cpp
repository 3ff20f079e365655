#include "device/exchange_watch.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "dotnet/ipc/message.h"

namespace hotprobe::device {
namespace {

namespace ipc = dotnet::ipc;

constexpr std::string_view kMagic{"DOTNET_IPC_V1\0", 14};
constexpr size_t kCommandOffset = 16;
constexpr uint8_t kEventPipeSet = 0x02;
constexpr uint8_t kStopTracing = 0x01;
constexpr size_t kSessionReplyBytes = ipc::kHeaderBytes + sizeof(uint64_t);
// The end of the last object, and of the nettrace stream.
constexpr std::string_view kTraceEnd = "\x06\x01";

bool may_be_protocol(std::string_view bytes) {
  return kMagic.starts_with(bytes.substr(0, kMagic.size()));
}

}  // namespace

Result<size_t> missing_from_request(std::string_view received) {
  if (!may_be_protocol(received))
    return fail("it sent \"{}\", which is not a .NET diagnostics request", printable(received.substr(0, 16)));
  if (received.size() < ipc::kHeaderBytes) return ipc::kHeaderBytes - received.size();
  const size_t size = ByteReader(received.substr(kMagic.size())).read<uint16_t>();
  if (size < ipc::kHeaderBytes) return fail("its request claims to have only {} bytes", size);
  return size - std::min(size, received.size());
}

ExchangeWatch::ExchangeWatch(std::string_view request) {
  ByteReader reader(request);
  reader.seek(kCommandOffset);
  const auto command = reader.read<ipc::CommandId>();
  starts_trace_ = command.set == kEventPipeSet && command.id > kStopTracing;
}

void ExchangeWatch::saw(std::string_view bytes) {
  bytes_ += bytes.size();
  head_ += bytes.substr(0, kSessionReplyBytes - head_.size());
  tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), kTraceEnd.size()));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kTraceEnd.size()));
}

std::optional<uint64_t> ExchangeWatch::session() const {
  if (!starts_trace_ || head_.size() < kSessionReplyBytes) return std::nullopt;
  const auto reply = ipc::parse_reply(head_);
  if (!reply || reply->error != 0) return std::nullopt;
  return ByteReader(reply->payload).read<uint64_t>();
}

std::optional<std::string> ExchangeWatch::flaw() const {
  if (bytes_ == 0) return "the runtime's side closed without an answer";
  if (!may_be_protocol(head_))
    return fmt::format("the answer \"{}\" is not that of a .NET runtime", printable(head_.substr(0, 16)));
  if (session() && tail_ != kTraceEnd) return fmt::format("a trace was cut after {}", format_bytes(bytes_));
  return std::nullopt;
}

}  // namespace hotprobe::device
