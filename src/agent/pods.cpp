#include "agent/pods.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace hotprobe::agent {
namespace {

using Json = nlohmann::json;

// etcd holds no object beyond 1.5 MiB, which as JSON is a little more.
constexpr size_t kMaxEventBytes = size_t{8} << 20;
constexpr int kMaxDepth = 12;
constexpr size_t kMaxWatchErrorBytes = 400;
constexpr std::string_view kDigits = "0123456789";
// The letters of generated names: no vowels, so that they spell nothing.
constexpr std::string_view kGeneratedLetters = "bcdfghjklmnpqrstvwxz2456789";

constexpr std::array<std::string_view, 13> kWantedFields{"name",
                                                         "namespace",
                                                         "uid",
                                                         "resourceVersion",
                                                         "labels",
                                                         "annotations",
                                                         "ownerReferences",
                                                         "containers",
                                                         "initContainers",
                                                         "ephemeralContainers",
                                                         "containerStatuses",
                                                         "initContainerStatuses",
                                                         "ephemeralContainerStatuses"};

// Most of a pod is of no use here, and is not kept. `field_depth` is that of the keys inside a pod's
// metadata.
Json parse_pods(std::string_view text, int field_depth) {
  const auto keep = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (event != Json::parse_event_t::key) return depth <= kMaxDepth;
    return depth != field_depth || std::ranges::count(kWantedFields, value.get_ref<const std::string&>()) > 0;
  };
  return Json::parse(text, keep, false);
}

const Json& member(const Json& object, const std::string& key) {
  static const Json nothing;
  const auto found = object.find(key);
  return found != object.end() ? *found : nothing;
}

std::string text_of(const Json& object, const std::string& key) {
  const Json& value = member(object, key);
  return value.is_string() ? value.get<std::string>() : std::string();
}

profile::Labels labels_of(const Json& object, std::string_view prefix) {
  profile::Labels labels;
  if (!object.is_object()) return labels;
  for (const auto& [key, value] : object.items()) {
    if (key.starts_with(prefix) && value.is_string())
      labels[key.substr(prefix.size())] = value.get<std::string>();
  }
  return labels;
}

// Removes "-ENDING" if that has `least` to `most` characters, all of them from `letters`.
bool drop_ending(std::string_view& name, std::string_view letters, size_t least, size_t most) {
  const size_t dash = name.rfind('-');
  if (dash == std::string_view::npos || dash == 0) return false;
  const std::string_view ending = name.substr(dash + 1);
  if (ending.size() < least || ending.size() > most ||
      ending.find_first_not_of(letters) != std::string_view::npos)
    return false;
  name = name.substr(0, dash);
  return true;
}

// The owner's owner follows from its name, which spares the right to read ReplicaSets and Jobs.
void find_workload(const Json& metadata, Pod& pod) {
  pod.workload = pod.name;
  pod.workload_kind = "Pod";
  for (const Json& owner : member(metadata, "ownerReferences")) {
    if (member(owner, "controller") != true || text_of(owner, "kind") == "Node") continue;
    pod.workload = text_of(owner, "name");
    pod.workload_kind = text_of(owner, "kind");
  }
  const auto hash = pod.labels.find("pod-template-hash");
  std::string_view job = pod.workload;
  if (pod.workload_kind == "ReplicaSet" && hash != pod.labels.end() &&
      pod.workload.ends_with("-" + hash->second)) {
    pod.workload.resize(pod.workload.size() - hash->second.size() - 1);
    pod.workload_kind = "Deployment";
  } else if (pod.workload_kind == "Job" && drop_ending(job, kDigits, 8, 8)) {  // the minute of its schedule
    pod.workload.resize(job.size());
    pod.workload_kind = "CronJob";
  }
}

void add_containers(const Json& specs, const Json& statuses, Pod& pod) {
  for (const Json& spec : specs) {
    Pod::Container container{.name = text_of(spec, "name"), .image = text_of(spec, "image")};
    for (const Json& status : statuses) {
      if (text_of(status, "name") == container.name) container.id = base_name(text_of(status, "containerID"));
    }
    pod.containers.push_back(std::move(container));
  }
}

Pod read_pod(const Json& object) {
  const Json& metadata = member(object, "metadata");
  Pod pod{.uid = text_of(metadata, "uid"),
          .name = text_of(metadata, "name"),
          .name_space = text_of(metadata, "namespace"),
          .labels = labels_of(member(metadata, "labels"), ""),
          .annotations = labels_of(member(metadata, "annotations"), kAnnotationPrefix)};
  find_workload(metadata, pod);
  for (const std::string kind : {"container", "initContainer", "ephemeralContainer"})
    add_containers(member(member(object, "spec"), kind + "s"),
                   member(member(object, "status"), kind + "Statuses"), pod);
  return pod;
}

}  // namespace

Result<> PodTable::replace(std::string_view json) {
  const Json list = parse_pods(json, 4);
  std::string version = text_of(member(list, "metadata"), "resourceVersion");
  if (text_of(list, "kind") != "PodList" || version.empty()) return fail("the answer is not a list of pods");
  std::map<std::string, Pod> pods;
  for (const Json& item : member(list, "items")) {
    if (const Pod pod = read_pod(item); !pod.uid.empty()) pods[pod.uid] = pod;
  }
  pods_ = std::move(pods);
  resource_version_ = std::move(version);
  ++changes_;
  return {};
}

Result<> PodTable::apply(std::string_view json) {
  const Json event = parse_pods(json, 3);
  const std::string type = text_of(event, "type");
  const Json& object = member(event, "object");
  if (type == "ERROR") {
    const Json& code = member(object, "code");
    return Failure(
        Error{.message = "the watch ended: " + text_of(object, "message").substr(0, kMaxWatchErrorBytes),
              .error_number = code.is_number_integer() ? code.get<int>() : 0});
  }
  std::string version = text_of(member(object, "metadata"), "resourceVersion");
  const Pod pod = read_pod(object);
  const bool is_about_pod = type == "ADDED" || type == "MODIFIED" || type == "DELETED";
  if (version.empty() || (is_about_pod ? pod.uid.empty() : type != "BOOKMARK"))
    return fail("the watch gave something that is not an event");
  resource_version_ = std::move(version);
  if (type == "DELETED") {
    changes_ += pods_.erase(pod.uid);
  } else if (is_about_pod && std::exchange(pods_[pod.uid], pod) != pod) {
    ++changes_;
  }
  return {};
}

const Pod* PodTable::find(const std::string& uid, const std::string& container_id) const {
  if (const auto found = pods_.find(uid); found != pods_.end()) return &found->second;
  if (container_id.empty()) return nullptr;
  // The cgroup of a static pod does not carry the uid that the API server knows.
  for (const auto& [key, pod] : pods_) {
    if (std::ranges::count(pod.containers, container_id, &Pod::Container::id) > 0) return &pod;
  }
  return nullptr;
}

Result<> WatchStream::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const bool ends_line = bytes.contains('\n');
    line_ += take_until(bytes, '\n');
    if (line_.size() > kMaxEventBytes)
      return fail("an event is larger than {}", format_bytes(kMaxEventBytes));
    if (!ends_line) break;
    const std::string line = std::exchange(line_, {});
    if (!trim(line).empty()) HP_CHECK(table_.apply(line));
  }
  return {};
}

std::string status_message(std::string_view body) {
  const std::string message = text_of(parse_pods(body, -1), "message");
  return valid_utf8(trim(message.empty() ? body : message).substr(0, kMaxWatchErrorBytes));
}

std::string image_tag(std::string_view image) {
  std::string_view digest = image;
  std::string_view tag = base_name(take_until(digest, '@'));
  take_until(tag, ':');
  if (!tag.empty() || image.empty()) return std::string(tag);
  take_until(digest, ':');
  return digest.empty() ? "latest" : std::string(digest.substr(0, 12));
}

std::string guess_workload(std::string_view pod_name) {
  if (!drop_ending(pod_name, kGeneratedLetters, 5, 5)) {
    drop_ending(pod_name, kDigits, 1, 4);
  } else if (!drop_ending(pod_name, kGeneratedLetters, 6, 10)) {
    drop_ending(pod_name, kDigits, 8, 8);
  }
  return std::string(pod_name);
}

}  // namespace hotprobe::agent
