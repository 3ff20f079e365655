// The user's own kubectl, so that their kubeconfig, credential plugins, proxies and rights all apply.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace hotprobe::kube {

using Words = std::vector<std::string>;

class Kubectl {
 public:
  // An empty context is the current one.
  explicit Kubectl(std::string context) : context_(std::move(context)) {}

  // An empty namespace is the context's.
  Words command(const std::string& space, const Words& arguments) const;
  // What it printed.
  Result<std::string> run(const std::string& space, const Words& arguments,
                          std::string_view input = {}) const;

 private:
  std::string context_;
};

// The cause and the fix for what a failed kubectl has printed. A refusal by RBAC has the number EACCES.
Error explain_kubectl(std::string_view errors);

}  // namespace hotprobe::kube
