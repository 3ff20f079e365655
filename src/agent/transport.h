#pragma once

#include <functional>

#include "agent/config.h"
#include "agent/spool.h"
#include "server/client/client.h"

namespace hotprobe::agent {

// Makes one attempt to deliver an upload.
using Transport = std::function<server::UploadOutcome(const Upload& upload)>;

// Fails if a token or certificate cannot be read. It connects to nothing yet.
Result<Transport> make_transport(const Destination& destination, const Config& config,
                                 std::function<bool()> cancelled);

}  // namespace hotprobe::agent
