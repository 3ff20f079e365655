// Finds a local runtime without /proc: by the name of its socket, as Microsoft's tools do.

#include "reach/local_runtime.h"

#include <fcntl.h>

#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"
#include "dotnet/ipc/port.h"

namespace hotprobe::reach {

Result<Connection> find_local_runtime(const std::string& name) {
  namespace ipc = dotnet::ipc;
  const int pid = parse_number<int>(trim(name)).value_or(0);
  if (pid <= 0) return fail_usage("this build finds a process only by its pid, not by '{}'", name);
  const std::string folder = temporary_folder();

  HP_TRY(const std::vector<std::string> files, list_folder_at(AT_FDCWD, folder));
  for (const std::string& file : files) {
    if (!file.starts_with(fmt::format("dotnet-diagnostic-{}-", pid)) || !file.ends_with("-socket")) continue;
    const auto dial = [path = fmt::format("{}/{}", folder, file)](Deadline deadline) {
      return connect_unix(path, deadline);
    };
    // A killed process with the same pid may have left its socket.
    if (dial(answer_deadline()))
      return Connection{.endpoint =
                            std::make_shared<ipc::DialledEndpoint>(fmt::format("process {}", pid), dial)};
  }
  return fail_with_fix(fmt::format("process {} has no diagnostics socket in {}", pid, folder),
                       "check the pid, and run hotprobe with the TMPDIR of that process");
}

Result<> check_spin_loops(const Connection& /*target*/) {
  return {};
}

SeenPeer look_at_peer(const Fd& /*socket*/) {
  return {};
}

}  // namespace hotprobe::reach
