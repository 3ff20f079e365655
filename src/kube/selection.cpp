#include "kube/selection.h"

#include <algorithm>

#include "base/text.h"

namespace hotprobe::kube {
namespace {

using Kind = Target::Kind;

std::string why_not_running(const Pod& pod) {
  const auto waiting = std::ranges::find_if(pod.containers, [](const auto& c) { return !c.waiting.empty(); });
  return waiting == pod.containers.end() ? pod.phase : waiting->waiting;
}

Result<> narrow_containers(Pod& pod, const std::string& wanted) {
  if (!pod.is_running()) return fail("pod {} is not running: {}", pod.name, why_not_running(pod));
  const std::string& name = wanted.empty() ? pod.default_container : wanted;
  const auto named = std::ranges::find(pod.containers, name, &Container::name);
  if (named != pod.containers.end()) {
    if (named->id.empty()) {
      return fail("container {} of pod {} is not running{}{}", name, pod.name,
                  named->waiting.empty() ? "" : ": ", named->waiting);
    }
    pod.containers = {*named};
  } else if (!wanted.empty()) {
    std::string names;
    for (const Container& container : pod.containers)
      names.append(names.empty() ? "" : ", ") += container.name;
    return fail("pod {} has no container {}; it has {}", pod.name, wanted, names);
  }
  std::erase_if(pod.containers, [](const Container& container) { return container.id.empty(); });
  return {};
}

}  // namespace

std::optional<Target> Target::parse(std::string_view word) {
  word = trim(word);
  if (!word.contains('/')) return std::nullopt;
  const std::string kind = to_lower(take_until(word, '/'));
  for (const char* spelling : {"pod", "pods", "po"}) {
    if (kind == spelling) return Target{Kind::pod, std::string(word)};
  }
  for (const char* spelling :
       {"deploy", "deployment", "deployments", "deployment.apps", "deployments.apps"}) {
    if (kind == spelling) return Target{Kind::deployment, std::string(word)};
  }
  return std::nullopt;
}

Result<> Selection::check() const {
  if (target.kind != Kind::selected && !is_object_name(target.name)) {
    return fail_usage("'{}' cannot be the name of a {}: those have lower-case letters, digits, - and .",
                      target.name, target.kind == Kind::pod ? "pod" : "deployment");
  }
  if (!space.empty() && !is_object_name(space)) return fail_usage("'{}' cannot be a namespace", space);
  if (target.kind == Kind::pod && !selector.empty())
    return fail_usage("give either pod/{} or --selector, not both", target.name);
  if (target.kind == Kind::selected && trim(selector).empty()) return fail_usage("the selector is empty");
  return {};
}

std::string Selection::describe() const {
  if (target.kind == Kind::selected) return "pods with " + selector;
  return (target.kind == Kind::pod ? "pod/" : "deploy/") + target.name +
         (selector.empty() ? "" : " with " + selector);
}

Result<std::vector<Pod>> narrow_pods(std::vector<Pod> pods, const Selection& selection, const Notify& warn) {
  const Target& target = selection.target;
  std::vector<Pod> chosen;
  for (Pod& pod : pods) {
    // The selectors of two deployments may overlap, as with a canary.
    if (target.kind == Kind::deployment && pod.deployment != target.name) continue;
    if (target.kind != Kind::pod && pod.terminating) continue;
    const Result<> usable = narrow_containers(pod, selection.container);
    if (!usable && target.kind == Kind::pod) return Failure(usable.error());
    if (usable) {
      chosen.push_back(std::move(pod));
    } else {
      warn(usable.error().message + "; it is left out");
    }
  }
  if (chosen.empty()) return fail("no running pod was found for {}", selection.describe());
  if (chosen.size() > kMaxPods) {
    return fail_with_fix(fmt::format("{} is {} pods, and one command takes at most {}", selection.describe(),
                                     chosen.size(), kMaxPods),
                         "choose fewer with --selector, or ask the server, which has them all");
  }
  return chosen;
}

Result<std::vector<Pod>> select_pods(const Kubectl& kubectl, const Selection& selection, const Notify& warn) {
  const Target& target = selection.target;
  std::string selector = selection.selector;
  if (target.kind == Kind::deployment) {
    HP_TRY(const auto json,
           kubectl.run(selection.space, {"get", "deployment", target.name, "--output=json"}));
    HP_TRY(const std::string own, parse_selector(json));
    selector = own + (selector.empty() ? "" : ",") + selector;
  }
  const std::string which = target.kind == Kind::pod ? target.name : "--selector=" + selector;
  HP_TRY(const auto json, kubectl.run(selection.space, {"get", "pods", which, "--output=json"}));
  HP_TRY(std::vector<Pod> pods, parse_pods(json));
  return narrow_pods(std::move(pods), selection, warn);
}

}  // namespace hotprobe::kube
