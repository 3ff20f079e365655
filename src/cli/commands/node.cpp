#include "cli/commands/commands.h"
#include "kube/node/hold.h"
#include "reach/pods.h"

namespace hotprobe::cli {

void add_node_commands(CommandLine& command_line, runtime::Drivers drivers) {
  Command& session = command_line.add("kube-session", "Serve a client behind kubectl exec");
  session.hide();
  const auto protocol = std::make_shared<int>(0);
  session.option("--protocol", "N", *protocol, 1, INT32_MAX, "The client's");
  session.run([drivers, protocol] { return reach::serve_client(drivers, *protocol); });

  Command& hold = command_line.add("kube-hold", "Keep a short-lived pod for its sessions");
  hold.hide();
  const auto sessions = std::make_shared<int>(1);
  hold.option("--sessions", "N", *sessions, 1, kube::kMaxPods, "End after this many");
  hold.run([sessions] { return kube::node::hold(*sessions, kube::kLongestIdleNs); });
}

}  // namespace hotprobe::cli
