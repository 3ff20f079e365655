#include "kube/hosts.h"

#include <tuple>

#include "base/file.h"

namespace hotprobe::kube {
namespace {

constexpr int64_t kLongestStartNs = 180 * kSecond;
constexpr int64_t kPollNs = 300 * kMillisecond;
constexpr const char* kUsualNamespace = "hotprobe";

std::string pod_template(const std::string& name, const std::string& node, const HostOptions& options,
                         size_t sessions) {
  std::string labels;
  if (options.is_unconfined) labels += R"("appArmorProfile": {"type": "Unconfined"}, )";
  if (!options.selinux_type.empty())
    labels += fmt::format(R"("seLinuxOptions": {{"type": "{}"}}, )", options.selinux_type);
  return fmt::format(R"(
    "metadata": {{"name": "{}", "labels": {{
      "app.kubernetes.io/name": "hotprobe", "app.kubernetes.io/component": "on-demand",
      "sidecar.istio.io/inject": "false"}},
      "annotations": {{"linkerd.io/inject": "disabled"}}}},
    "spec": {{
      "nodeName": "{}", "hostPID": true, "restartPolicy": "Never", "tolerations": [{{"operator": "Exists"}}],
      "automountServiceAccountToken": false, "enableServiceLinks": false,
      "volumes": [{{"name": "run", "emptyDir": {{"medium": "Memory", "sizeLimit": "16Mi"}}}}],
      "containers": [{{
        "name": "{}", "image": "{}", "imagePullPolicy": "IfNotPresent",
        "command": ["hotprobe", "kube-hold", "--sessions={}"],
        "volumeMounts": [{{"name": "run", "mountPath": "/run"}}],
        "resources": {{"requests": {{"cpu": "0", "memory": "0"}}, "limits": {{"cpu": "1", "memory": "2Gi"}}}},
        "securityContext": {{
          "runAsUser": 0, "runAsGroup": 0, "readOnlyRootFilesystem": true, "allowPrivilegeEscalation": false,
          {}"seccompProfile": {{"type": "RuntimeDefault"}},
          "capabilities": {{"drop": ["ALL"], "add": ["SYS_PTRACE", "DAC_OVERRIDE", "SETUID", "SETGID"]}}}}}}]}})",
                     name, node, kHostContainer, options.image, sessions, labels);
}

// Fails for a pod that will not come to run.
Result<> check_start(const Pod& pod, const std::string& image) {
  for (const Container& container : pod.containers) {
    if (container.waiting.contains("Image")) {
      return fail_with_fix(
          fmt::format("node {} cannot get the image {}: {}", pod.node, image, container.waiting_detail),
          "build it with `make image`, put it where the node can pull it, and name it with --image");
    }
    if (container.waiting.ends_with("Error"))
      return fail("pod {} cannot start: {}", pod.name, container.waiting_detail);
  }
  if (pod.phase != "Failed" && pod.phase != "Succeeded") return {};
  if (!pod.problem.empty()) return fail("node {} refuses pod {}: {}", pod.node, pod.name, pod.problem);
  return fail_with_fix(
      fmt::format("pod {} ended at once", pod.name),
      fmt::format("check that {} is hotprobe's image, and that it has a build for the node's CPU", image));
}

}  // namespace

Result<> HostOptions::check() const {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:/@-";
  if (image.empty() || image.find_first_not_of(kAllowed) != std::string::npos)
    return fail_usage("'{}' cannot be the name of an image", image);
  if (selinux_type.find_first_not_of(kAllowed) != std::string::npos)
    return fail_usage("'{}' cannot be a type of SELinux", selinux_type);
  if (!space.empty() && !is_object_name(space)) return fail_usage("'{}' cannot be a namespace", space);
  return {};
}

Hosts::~Hosts() {
  if (jobs_.empty()) return;
  Words words{"delete", "jobs", "--wait=false", "--ignore-not-found"};
  words.insert(words.end(), jobs_.begin(), jobs_.end());
  std::ignore = kubectl_.run(job_space_, words);
}

Result<> Hosts::find_agents(const std::string& target_space, const std::map<std::string, size_t>& nodes) {
  Words query{"get", "pods", "--output=json",
              "--selector=app.kubernetes.io/name=hotprobe,app.kubernetes.io/component=agent"};
  if (nodes.size() == 1) query.push_back("--field-selector=spec.nodeName=" + nodes.begin()->first);
  const Words scopes =
      options_.space.empty()
          ? Words{"--all-namespaces", fmt::format("-n{}", kUsualNamespace), "-n" + target_space}
          : Words{"-n" + options_.space};
  for (const std::string& scope : scopes) {
    Words words = query;
    words.push_back(scope);
    const Result<std::string> json = kubectl_.run("", words);
    if (!json && json.error().error_number == EACCES && scopes.size() > 1) continue;
    if (!json) return Failure(json.error());
    HP_TRY(const std::vector<Pod> agents, parse_pods(*json));
    for (const Pod& agent : agents) {
      // Anybody can put labels on a pod; only someone who is trusted with the node can give it hostPID.
      if (agent.host_pid && agent.is_running() && !agent.terminating && nodes.contains(agent.node))
        by_node_.try_emplace(agent.node, agent.space, agent.name);
    }
    if (scope == scopes.front() || by_node_.size() == nodes.size()) return {};
  }
  options_.notify(
      "You may not list pods in all namespaces; if there is an agent, --agent-namespace finds it.");
  return {};
}

// A job, because unlike a bare pod it is deleted when it has ended. Its deadline ends one whose pod never
// starts; a pod that runs ends by itself.
Result<> Hosts::create_job(const std::string& node, size_t sessions) {
  const std::string name = "hotprobe-" + random_hex(10);
  const std::string pod = pod_template(name, node, options_, sessions);
  const std::string context =
      fmt::format("node {} has no agent, and no pod can be started in the namespace {}", node, job_space_);
  // Admission would refuse the job's pod only later, and out of our sight.
  const auto admitted = kubectl_.run(job_space_, {"create", "--filename=-", "--dry-run=server"},
                                     fmt::format(R"({{"apiVersion": "v1", "kind": "Pod", {}}})", pod));
  if (!admitted) return wrap(admitted.error(), context);
  jobs_.push_back(name);
  const auto created = kubectl_.run(
      job_space_, {"create", "--filename=-"},
      fmt::format(R"({{"apiVersion": "batch/v1", "kind": "Job", "metadata": {{"name": "{}"}}, "spec": {{
        "backoffLimit": 0, "ttlSecondsAfterFinished": 0, "activeDeadlineSeconds": {}, "template": {{{}}}}}}})",
                  name, kLongestIdleNs / kSecond, pod));
  if (!created) return wrap(created.error(), context);
  options_.notify(fmt::format("Node {} has no agent; starting the job {}/{} there.", node, job_space_, name));
  return {};
}

Result<> Hosts::await_pods(size_t nodes) {
  std::string names;
  for (const std::string& job : jobs_) names.append(names.empty() ? "" : ",") += job;
  const Words query{"get", "pods", "--output=json", fmt::format("--selector=job-name in ({})", names)};
  for (const Deadline end = Deadline::after(kLongestStartNs); by_node_.size() < nodes;) {
    sleep_ns(kPollNs);
    if (options_.cancelled()) return fail("interrupted before hotprobe's pod had started");
    if (end.passed()) {
      return fail("hotprobe's pod did not start within {}; `kubectl get events -n {}` may say why",
                  format_duration(kLongestStartNs), job_space_);
    }
    HP_TRY(const std::string json, kubectl_.run(job_space_, query));
    HP_TRY(const std::vector<Pod> pods, parse_pods(json));
    for (const Pod& pod : pods) {
      HP_CHECK(check_start(pod, options_.image));
      if (pod.is_running()) by_node_.try_emplace(pod.node, pod.space, pod.name);
    }
  }
  Words lift{"patch", "jobs", "--type=merge", R"(--patch={"spec":{"activeDeadlineSeconds":null}})"};
  lift.insert(lift.end(), jobs_.begin(), jobs_.end());
  HP_CHECK(kubectl_.run(job_space_, lift));
  return {};
}

Result<> Hosts::provide_for(std::span<const Pod> targets) {
  std::map<std::string, size_t> sessions;
  for (const Pod& target : targets) ++sessions[target.node];
  HP_CHECK(find_agents(targets.front().space, sessions));
  job_space_ = options_.space.empty() ? targets.front().space : options_.space;
  for (const auto& [node, count] : sessions) {
    if (!by_node_.contains(node)) HP_CHECK(create_job(node, count));
  }
  return jobs_.empty() ? Result<>() : await_pods(sessions.size());
}

}  // namespace hotprobe::kube
