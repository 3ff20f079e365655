// The pods of one node, from what the API server's list and watch say.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::agent {

constexpr std::string_view kAnnotationPrefix = "hotprobe/";

struct Pod {
  struct Container {
    std::string name;
    std::string id;  // without "containerd://"; empty until the kubelet has reported it
    std::string image;
    bool operator==(const Container&) const = default;
  };
  std::string uid;
  std::string name;
  std::string name_space;
  std::string workload;
  std::string workload_kind;
  profile::Labels labels;
  profile::Labels annotations;  // only ours, without their prefix
  std::vector<Container> containers;
  bool operator==(const Pod&) const = default;
};

class PodTable {
 public:
  // Takes a PodList.
  Result<> replace(std::string_view json);
  // Takes one line of a watch. An ERROR event fails with its HTTP code as the error number.
  Result<> apply(std::string_view json);

  // Where a watch goes on from.
  const std::string& resource_version() const { return resource_version_; }
  // Goes up when something has changed that a Pod holds.
  uint64_t changes() const { return changes_; }
  size_t size() const { return pods_.size(); }
  const Pod* find(const std::string& uid, const std::string& container_id) const;

 private:
  std::map<std::string, Pod> pods_;  // by uid
  std::string resource_version_;
  uint64_t changes_ = 0;
};

// Cuts the body of a watch into its events, one a line.
class WatchStream {
 public:
  explicit WatchStream(PodTable& table) : table_(table) {}
  Result<> feed(std::string_view bytes);

 private:
  PodTable& table_;
  std::string line_;
};

// The "message" of a Status, else the beginning of the text.
std::string status_message(std::string_view body);

// "1.4.2" for "registry:5000/shop:1.4.2@sha256:...".
std::string image_tag(std::string_view image);

// Without the endings that controllers give to their pods' names.
std::string guess_workload(std::string_view pod_name);

}  // namespace hotprobe::agent
