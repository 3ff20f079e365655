#include "dotnet/ipc/tracing.h"

#include "base/bytes.h"

namespace hotprobe::dotnet::ipc {
namespace {

constexpr CommandId kStopTracing{0x02, 0x01};
constexpr CommandId kCollectTracing2{0x02, 0x03};  // the newest that every runtime from 3.1 has
constexpr CommandId kCollectTracing3{0x02, 0x04};
constexpr CommandId kCollectTracing4{0x02, 0x05};
constexpr CommandId kCollectTracing6{0x02, 0x07};
constexpr uint32_t kStreamingSession = 0;
constexpr uint32_t kNettraceFormat = 1;
constexpr uint32_t kBlockWhenFull = 1;

}  // namespace

Result<uint64_t> start_tracing(int socket, const TracingRequest& request, Deadline deadline) {
  std::string payload;
  if (request.blocks) append_raw(payload, kStreamingSession);
  append_raw(payload, request.buffer_mb);
  append_raw(payload, kNettraceFormat);
  const bool chooses_rundown = request.rundown && request.rundown_keywords != kDefaultRundown;
  if (chooses_rundown || request.blocks) {
    append_raw(payload, request.rundown ? request.rundown_keywords : 0);
    append_raw(payload, true);  // stacks
  } else {
    append_raw(payload, request.rundown);
    if (!request.stacks) append_raw(payload, false);
  }
  append_raw(payload, static_cast<uint32_t>(request.providers.size()));
  for (const Provider& provider : request.providers) {
    append_raw(payload, provider.keywords);
    append_raw(payload, provider.level);
    append_string(payload, provider.name);
    append_string(payload, provider.arguments);
    if (request.blocks)
      payload.append(sizeof(bool) + sizeof(uint32_t), 0);  // a filter that leaves out no event
  }
  if (request.blocks) append_raw(payload, kBlockWhenFull);
  HP_TRY(const Reply reply, exchange(socket,
                                     request.blocks    ? kCollectTracing6
                                     : chooses_rundown ? kCollectTracing4
                                     : request.stacks  ? kCollectTracing2
                                                       : kCollectTracing3,
                                     payload, deadline));
  if (request.blocks && reply.error == kUnknownCommand)
    return fail_with_fix("a buffer that blocks takes .NET 11",
                         "leave out --buffering-mode, or raise --buffersize");
  if (chooses_rundown && reply.error == kUnknownCommand) return fail_with_code(ENOSYS, "rundown keywords");
  const auto session = ByteReader(reply.payload).read<uint64_t>();
  if (session == 0) return fail("the runtime refused an EventPipe session (0x{:08X})", reply.error);
  return session;
}

std::string stop_tracing_request(uint64_t session) {
  std::string payload;
  append_raw(payload, session);
  return encode_request(kStopTracing, payload).value();
}

}  // namespace hotprobe::dotnet::ipc
