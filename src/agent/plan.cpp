#include "agent/plan.h"

#include <algorithm>

#include "base/text.h"
#include "profile/labels.h"
#include "watch/rule.h"

namespace hotprobe::agent {
namespace {

// Pyroscope takes 30, of which some are its own.
constexpr size_t kMaxLabels = 24;
constexpr size_t kMaxValueBytes = 240;
constexpr size_t kShortIdDigits = 12;

std::string bounded(std::string_view text) {
  return valid_utf8(text.substr(0, kMaxValueBytes));
}

std::string annotation(const PodFacts& facts, const std::string& key) {
  if (!facts.pod) return {};
  const auto found = facts.pod->annotations.find(key);
  return found != facts.pod->annotations.end() ? bounded(trim(found->second)) : std::string();
}

// A process starts before the kubelet has reported its container's id.
Pod::Container container_of(const Found& found, const Pod& pod) {
  for (const Pod::Container& container : pod.containers) {
    if (!container.id.empty() && container.id == found.container_id) return container;
  }
  const auto named = std::ranges::find(pod.containers, found.container_name, &Pod::Container::name);
  if (named != pod.containers.end()) return *named;
  return pod.containers.size() == 1 ? pod.containers.front() : Pod::Container{.name = found.container_name};
}

profile::Labels labels_for(const Config& config, const Found& found, const PodFacts& facts) {
  profile::Labels labels = config.labels;
  const auto add = [&](const std::string& name, std::string_view value) {
    if (!value.empty() && labels.size() < kMaxLabels && name.size() <= profile::kMaxLabelNameBytes)
      labels.emplace(name, bounded(value));
  };
  add("node", config.node);
  if (!facts.pod) {
    add("container",
        found.container_name.empty() ? found.container_id.substr(0, kShortIdDigits) : found.container_name);
    add("unit", found.unit);
    return labels;
  }
  const Pod& pod = *facts.pod;
  const Pod::Container container = container_of(found, pod);
  add("namespace", pod.name_space);
  add("pod", pod.name);
  add("workload", pod.workload);
  add("workload_kind", pod.workload_kind);
  add("container", container.name);
  add("image", container.image);
  add("version", image_tag(container.image));
  for (const auto& [name, value] : pod.labels) {
    if (!name.ends_with("-hash") && !name.ends_with("controller-uid")) add("label." + name, value);
  }
  return labels;
}

std::string service_for(const Found& found, const PodFacts& facts) {
  if (std::string named = annotation(facts, "service"); !named.empty()) return named;
  if (facts.pod && !facts.pod->workload.empty())
    return bounded((facts.pod->name_space.empty() ? "" : facts.pod->name_space + "/") + facts.pod->workload);
  if (!found.container_name.empty()) return found.container_name;
  return !found.name.empty() ? found.name : found.runtime;
}

std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = to_lower(text);
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  return std::nullopt;
}

// These are the operator's, and no annotation overrides them.
std::string refusal_by_namespace(const Config& config, const PodFacts& facts) {
  if (!facts.pod) return config.namespaces.empty() ? "" : "it is in no pod, and `namespaces` is set";
  const std::string& name = facts.pod->name_space;
  if (name.empty() && !(config.namespaces.empty() && config.excluded_namespaces.empty()))
    return "its namespace is not known without the API server";
  if (matches_any(config.excluded_namespaces, name)) return "its namespace is in `exclude-namespaces`";
  if (!config.namespaces.empty() && !matches_any(config.namespaces, name))
    return "its namespace is not in `namespaces`";
  return {};
}

std::string refusal_by_annotations(const Config& config, const PodFacts& facts, const Plan& plan) {
  const std::string wish = annotation(facts, "profile");
  if (!wish.empty() && !parse_switch(wish))
    return fmt::format("the annotation hotprobe/profile is '{}', not true or false", wish);
  if (parse_switch(wish) == false) return "its pod has the annotation hotprobe/profile: false";
  const std::vector<std::string> containers = split_list(annotation(facts, "containers"));
  const auto container = plan.labels.find("container");
  if (!containers.empty() && (container == plan.labels.end() || !matches_any(containers, container->second)))
    return "its container is not in the annotation hotprobe/containers";
  if (const auto options = capture_options(config.sampling, plan.events); !options)
    return "the annotation hotprobe/events: " + options.error().message;
  if (const auto rules = watch::parse_rules(plan.rules); !rules)
    return "the annotation hotprobe/on: " + rules.error().message;
  return {};
}

std::string refusal_of(const Config& config, const Found& found, const PodFacts& facts, const Plan& plan) {
  if (facts.pod && !facts.unseen.empty() && config.kubernetes != Config::Kubernetes::off)
    return "its pod may have opted out, and the agent cannot see that: " + facts.unseen;
  if (std::string why = refusal_by_namespace(config, facts); !why.empty()) return why;
  if (std::string why = refusal_by_annotations(config, facts, plan); !why.empty()) return why;

  if (!found.has_events && !capture_options(config.sampling, plan.events)->samples())
    return found.runtime_name + " has only the events cpu and wall";

  std::vector<std::string> names{plan.service, found.name};
  for (const char* label : {"container", "pod", "workload", "unit"}) {
    if (const auto name = plan.labels.find(label); name != plan.labels.end()) names.push_back(name->second);
  }
  const auto is_in = [&](const std::vector<std::string>& patterns) {
    return std::ranges::any_of(names, [&](const std::string& name) { return matches_any(patterns, name); });
  };
  if (is_in(config.excluded_names)) return "its name is in `exclude-names`";
  if (parse_switch(annotation(facts, "profile")) == true) return {};
  if (config.only_annotated) return "it lacks the annotation hotprobe/profile: true";
  if (!config.selector.empty() && (!facts.pod || !config.selector.matches(facts.pod->labels)))
    return "its labels do not match `selector`";
  if (!config.names.empty() && !is_in(config.names)) return "its name is not in `names`";
  return {};
}

}  // namespace

Pod guess_pod(const Found& found, std::span<const std::string> folders) {
  Pod pod{.uid = found.pod_uid, .name = found.host_name};
  for (const std::string& folder : folders) {
    const auto parts = split(folder, '_');  // NAMESPACE_POD_UID
    if (parts.size() != 3 || parts[2] != found.pod_uid) continue;
    pod.name_space = valid_utf8(parts[0]);
    pod.name = valid_utf8(parts[1]);
  }
  pod.workload = guess_workload(pod.name);
  return pod;
}

Plan make_plan(const Config& config, const Found& found, const PodFacts& facts) {
  Plan plan{.service = service_for(found, facts),
            .labels = labels_for(config, found, facts),
            .events = annotation(facts, "events"),
            .rules = annotation(facts, "on")};
  if (plan.rules.empty()) plan.rules = config.rules;
  if (plan.events.empty()) plan.events = config.events;
  plan.refusal = refusal_of(config, found, facts, plan);
  return plan;
}

}  // namespace hotprobe::agent
