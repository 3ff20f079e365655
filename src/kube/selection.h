// From pod/NAME, deploy/NAME or a selector to pods and their containers.
#pragma once

#include <functional>
#include <optional>

#include "kube/kubectl.h"
#include "kube/objects.h"

namespace hotprobe::kube {

// Each takes a kubectl of its own.
constexpr size_t kMaxPods = 50;

using Notify = std::function<void(std::string_view)>;

struct Target {
  enum class Kind : uint8_t { pod, deployment, selected };
  Kind kind = Kind::selected;
  std::string name;

  // In any of kubectl's spellings: po/NAME, deployment.apps/NAME. None for the other kinds of target.
  static std::optional<Target> parse(std::string_view word);
};

struct Selection {
  Target target;
  std::string space;
  std::string selector;
  std::string container;

  Result<> check() const;
  // "deploy/shop", "pods with app=shop".
  std::string describe() const;
};

// The running ones, each with only the containers that may be meant. `warn` hears of those left out.
Result<std::vector<Pod>> select_pods(const Kubectl& kubectl, const Selection& selection, const Notify& warn);

// The same of what kubectl has answered.
Result<std::vector<Pod>> narrow_pods(std::vector<Pod> pods, const Selection& selection, const Notify& warn);

}  // namespace hotprobe::kube
