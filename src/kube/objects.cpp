#include "kube/objects.h"

#include <algorithm>

#include "kube/json.h"

namespace hotprobe::kube {
namespace {

constexpr size_t kLongestName = 253;

Container read_container(const Json& status) {
  const bool running = value_at(status, {"state", "running"}).is_object();
  return {.name = text_at(status, {"name"}),
          .id = running ? text_at(status, {"containerID"}) : "",
          .waiting = text_at(status, {"state", "waiting", "reason"}),
          .waiting_detail = text_at(status, {"state", "waiting", "message"})};
}

// A deployment names each of its replica sets after itself and the hash of the pod's template.
std::string read_deployment(const Json& metadata) {
  const std::string suffix = "-" + text_at(metadata, {"labels", "pod-template-hash"});
  for (const Json& owner : value_at(metadata, {"ownerReferences"})) {
    const std::string name = text_at(owner, {"name"});
    if (text_at(owner, {"kind"}) == "ReplicaSet" && name.ends_with(suffix))
      return name.substr(0, name.size() - suffix.size());
  }
  return {};
}

Result<Pod> read_pod(const Json& json) {
  const Json& metadata = value_at(json, {"metadata"});
  Pod pod{.space = text_at(metadata, {"namespace"}),
          .name = text_at(metadata, {"name"}),
          .node = text_at(json, {"spec", "nodeName"}),
          .phase = text_at(json, {"status", "phase"}),
          .problem = text_at(json, {"status", "message"}),
          .deployment = read_deployment(metadata),
          .default_container = text_at(metadata, {"annotations", "kubectl.kubernetes.io/default-container"}),
          .host_pid = value_at(json, {"spec", "hostPID"}) == true,
          .terminating = metadata.contains("deletionTimestamp")};
  if (!is_object_name(pod.name) || !is_object_name(pod.space) ||
      !(pod.node.empty() || is_object_name(pod.node)))
    return fail("the answer holds a pod without a valid name, namespace or node");
  for (const char* list : {"containerStatuses", "initContainerStatuses"}) {
    for (const Json& status : value_at(json, {"status", list}))
      pod.containers.push_back(read_container(status));
  }
  return pod;
}

std::string read_expression(const Json& expression) {
  std::string key = text_at(expression, {"key"});
  const std::string relation = text_at(expression, {"operator"});
  if (relation == "Exists") return key;
  if (relation == "DoesNotExist") return "!" + key;
  std::string values;
  const char* separator = "";
  for (const Json& value : value_at(expression, {"values"}))
    values += std::exchange(separator, ",") + text_at(value);
  return fmt::format("{} {} ({})", key, relation == "NotIn" ? "notin" : "in", values);
}

}  // namespace

bool Pod::is_running() const {
  return std::ranges::any_of(containers, [](const Container& container) { return !container.id.empty(); });
}

Result<std::vector<Pod>> parse_pods(std::string_view json) {
  HP_TRY(const Json answer, parse_object(json));
  std::vector<Pod> pods;
  if (!answer.contains("items")) {
    HP_TRY(pods.emplace_back(), read_pod(answer));
  }
  for (const Json& item : value_at(answer, {"items"})) {
    HP_TRY(pods.emplace_back(), read_pod(item));
  }
  return pods;
}

Result<std::string> parse_selector(std::string_view json) {
  HP_TRY(const Json deployment, parse_object(json));
  std::string selector;
  const auto require = [&](const std::string& term) { selector.append(selector.empty() ? "" : ",") += term; };
  for (const auto& label : value_at(deployment, {"spec", "selector", "matchLabels"}).items())
    require(label.key() + "=" + text_at(label.value()));
  for (const Json& expression : value_at(deployment, {"spec", "selector", "matchExpressions"}))
    require(read_expression(expression));
  if (selector.empty()) return fail("the deployment has no selector");
  return selector;
}

bool is_object_name(std::string_view text) {
  return !text.empty() && text.size() <= kLongestName && text.front() != '-' && text.front() != '.' &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string_view::npos;
}

}  // namespace hotprobe::kube
