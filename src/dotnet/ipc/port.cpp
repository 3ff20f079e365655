#include "dotnet/ipc/port.h"

#include "base/text.h"

namespace hotprobe::dotnet::ipc {

Result<PortAddress> parse_port_address(std::string_view text) {
  const size_t comma = text.rfind(',');
  const std::string mode = comma == text.npos ? "listen" : to_lower(trim(text.substr(comma + 1)));
  const std::string_view path = trim(text.substr(0, comma));
  if (path.empty() || (mode != "listen" && mode != "connect")) {
    return fail_usage("'{}' is not a diagnostic port; write PATH to listen on it, or PATH,connect{}", text,
                      mode.ends_with("suspend") ? " (suspend and nosuspend are for the app's side)" : "");
  }
  return PortAddress{std::string(path), mode == "connect"};
}

Result<std::unique_ptr<ReverseEndpoint>> listen_on_port(const std::string& path) {
  // The app may run as another user, so the umask decides who can connect.
  Result<UnixListener> listener = UnixListener::create(path, UnixListener::Access::kByUmask);
  if (listener) return std::make_unique<ReverseEndpoint>(std::move(*listener));
  if (listener.error().error_number == EADDRINUSE)
    listener.error().fix = fmt::format("if that is the runtime or a router, write {},connect", path);
  return Failure(listener.error());
}

}  // namespace hotprobe::dotnet::ipc
