#include <gmock/gmock.h>

#include <array>

#include "kube/replicas.h"
#include "kube/selection.h"
#include "support/property.h"

namespace hotprobe::kube {
namespace {

using ::testing::ElementsAre;
using testing::for_seeds;
using ::testing::HasSubstr;
using testing::Random;

std::string pod_json(const std::string& name, const std::string& owner, const std::string& state) {
  return fmt::format(
      R"({{"metadata": {{"name": "{}", "namespace": "shop", "labels": {{"pod-template-hash": "7d9"}},
    "ownerReferences": [{{"kind": "ReplicaSet", "name": "{}-7d9"}}]}}, "spec": {{"nodeName": "n1"}},
    "status": {{"phase": "Running",
      "containerStatuses": [{{"name": "app", "containerID": "cri-o://ab", "state": {}}}],
      "initContainerStatuses": [{{"name": "migrate", "containerID": "cri-o://cd", "state": {{"terminated": {{}}}}}}]}}}})",
      name, owner, state);
}

constexpr const char* kRunning = R"({"running": {}})";

TEST(Selection, TakesTheRunningReplicasOfThatDeploymentOnly) {
  const auto pods =
      parse_pods(fmt::format(R"({{"items": [{}, {}, {}]}})", pod_json("web-1", "web", kRunning),
                             pod_json("web-2", "web", R"({"waiting": {"reason": "CrashLoopBackOff"}})"),
                             pod_json("web-canary-1", "web-canary", kRunning)));
  std::vector<std::string> warnings;
  const auto chosen = narrow_pods(pods.value(), {.target = {Target::Kind::deployment, "web"}},
                                  [&](std::string_view text) { warnings.emplace_back(text); });
  ASSERT_EQ(chosen.value().size(), 1);
  EXPECT_EQ(chosen->front().name, "web-1");
  ASSERT_EQ(chosen->front().containers.size(), 1);
  EXPECT_EQ(chosen->front().containers.front().id, "cri-o://ab");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("web-2 is not running: CrashLoopBackOff")));
}

TEST(Selection, FollowsTheDefaultContainerUnlessOneIsNamed) {
  const Pod pod{.name = "p", .default_container = "b", .containers = {{"a", "1"}, {"b", "2"}, {"c", ""}}};
  const auto choose = [&](const std::string& name) {
    const auto pods = narrow_pods({pod}, {.target = {Target::Kind::pod, "p"}, .container = name}, {});
    return pods ? pods->front().containers.front().id : pods.error().message;
  };
  EXPECT_EQ(choose(""), "2");
  EXPECT_EQ(choose("a"), "1");
  EXPECT_EQ(choose("c"), "container c of pod p is not running");
}

TEST(Selection, RefusesTooManyPods) {
  const std::vector<Pod> pods(kMaxPods + 1, {.containers = {{"a", "1"}}});
  EXPECT_TRUE(narrow_pods({pods.begin() + 1, pods.end()}, {}, {}));
  EXPECT_THAT(narrow_pods(pods, {}, {}).error().message, HasSubstr("at most 50"));
}

TEST(Objects, SelectorsKeepTheirExpressions) {
  EXPECT_EQ(parse_selector(R"({"spec": {"selector": {"matchLabels": {"app": "web"}, "matchExpressions": [
    {"key": "tier", "operator": "NotIn", "values": ["a", "b"]}, {"key": "old", "operator": "DoesNotExist"}]}}})")
                .value(),
            "app=web,tier notin (a,b),!old");
}

TEST(Objects, DamagedAnswersGiveNoUnsafeName) {
  for_seeds(500, [](Random& random) {
    const std::string json = random.damaged(pod_json("web-1", "web", kRunning));
    for (const Pod& pod : parse_pods(json).value_or(std::vector<Pod>()))
      EXPECT_TRUE(is_object_name(pod.name));
    EXPECT_FALSE(parse_selector(json));
    EXPECT_FALSE(explain_kubectl(json).message.empty());
  });
  EXPECT_FALSE(parse_pods(pod_json("--kubeconfig=x", "web", kRunning)));
  EXPECT_FALSE(parse_pods(R"({"items":)" + std::string(100'000, '[')));
}

TEST(Kubectl, ItsLogAndWarningsAreLeftOut) {
  EXPECT_EQ(explain_kubectl("E0302 09:14:07.1 1 memcache.go:265] x\nWarning: y\nUnable to connect\n").message,
            "kubectl: Unable to connect");
}

profile::Recording chunk_of(uint32_t pid, profile::Cleanup cleanup) {
  return {.start_ns = 1,
          .end_ns = 2,
          .processes = {{.pid = pid}},
          .threads = {{.id = 1}},
          .samples = {{.weight = 5, .thread = 0}},
          .usage = {.cpu_limit = 0.5},
          .cleanup = cleanup};
}

TEST(Replicas, KeepTheirThreadsApartAndTheWorstCleanup) {
  ReplicaMerger merger(true);
  merger.add({.name = "a"}, "app", chunk_of(7, profile::Cleanup::unconfirmed));
  merger.add({.name = "b"}, "app", chunk_of(8, profile::Cleanup::not_checked));
  const profile::Recording first = merger.take();
  ASSERT_EQ(first.threads.size(), 2);
  EXPECT_NE(first.threads[0].id, first.threads[1].id);
  EXPECT_EQ(first.processes[1].labels.at("pod"), "b");
  EXPECT_EQ(first.usage.cpu_limit, 1);

  merger.add({.name = "b"}, "app", chunk_of(8, profile::Cleanup::verified));
  merger.add_loss({.name = "c"}, "it is gone");
  const profile::Recording last = merger.take();
  EXPECT_EQ(last.threads.at(0).id, first.threads[1].id);
  EXPECT_EQ(last.cleanup, profile::Cleanup::unconfirmed);
  EXPECT_EQ(last.partial_reason, "c: it is gone");
}

}  // namespace
}  // namespace hotprobe::kube
