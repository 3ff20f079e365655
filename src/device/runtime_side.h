// The router's far side: where connections to a runtime come from.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "device/websocket.h"
#include "dotnet/ipc/process.h"

namespace hotprobe::device {

using dotnet::ipc::Advertisement;

// Ready for one request.
struct RuntimeConnection {
  Fd socket;
  std::optional<FrameDecoder> frames;  // if it is a WebSocket
  std::shared_ptr<void> lease;         // shows its side that the runtime is in use

  std::string encoded(std::string_view bytes) const {
    return frames ? binary_frame(bytes) : std::string(bytes);
  }
};

// Any thread may call it.
class RuntimeSide {
 public:
  virtual ~RuntimeSide() = default;

  // The runtime that is served now. ETIMEDOUT means that one may be there, but is busy.
  virtual Result<Advertisement> identify(Deadline deadline) = 0;

  // EAGAIN, after a short wait, means that none is there yet and that one may come. A request that is meant
  // for a runtime which has left must not go to its successor.
  virtual Result<RuntimeConnection> connect(const std::optional<Advertisement>& meant) = 0;

  // Waits briefly until the runtime has no more reason to call us.
  virtual void settle() {}
};

}  // namespace hotprobe::device
