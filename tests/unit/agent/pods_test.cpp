#include <gmock/gmock.h>

#include "agent/plan.h"
#include "support/property.h"
#include "target/container.h"

namespace hotprobe::agent {
namespace {

using testing::for_seeds;
using ::testing::HasSubstr;
using testing::Random;

std::string pod_json(std::string_view uid, int version, std::string_view label,
                     std::string_view kind = "ReplicaSet", std::string_view owner = "cart-5d9c7b6f8") {
  return fmt::format(
      R"({{"metadata":{{"uid":"{}","resourceVersion":"{}","name":"cart-5d9c7b6f8-x2x4z","namespace":"shop",)"
      R"("labels":{{"env":"{}","pod-template-hash":"5d9c7b6f8"}},"annotations":{{"hotprobe/events":"cpu","other":"x"}},)"
      R"("managedFields":[{{"fieldsV1":{{"f:metadata":{{}}}}}}],)"
      R"("ownerReferences":[{{"kind":"{}","name":"{}","controller":true}}]}},)"
      R"("spec":{{"containers":[{{"name":"app","image":"r:5000/cart:2"}}],"initContainers":[{{"name":"side","image":"s"}}]}},)"
      R"("status":{{"containerStatuses":[{{"name":"app","containerID":"cri-o://id-{}"}}]}}}})",
      uid, version, label, kind, owner, uid);
}

std::string event(std::string_view type, const std::string& object) {
  return fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, object);
}

Pod pod_of(const std::string& json) {
  PodTable table;
  EXPECT_TRUE(
      table.replace(R"({"kind":"PodList","metadata":{"resourceVersion":"9"},"items":[)" + json + "]}"));
  const Pod* pod = table.find("the uid of a static pod's cgroup", "id-u");
  return pod != nullptr ? *pod : Pod{};
}

TEST(Pods, AListGivesNamesLabelsAndContainers) {
  EXPECT_EQ(pod_of(pod_json("u", 1, "prod")), (Pod{"u",
                                                   "cart-5d9c7b6f8-x2x4z",
                                                   "shop",
                                                   "cart",
                                                   "Deployment",
                                                   {{"env", "prod"}, {"pod-template-hash", "5d9c7b6f8"}},
                                                   {{"events", "cpu"}},
                                                   {{"app", "id-u", "r:5000/cart:2"}, {"side", "", "s"}}}));
  EXPECT_FALSE(PodTable().replace(R"({"kind":"Status"})"));
  EXPECT_FALSE(PodTable().replace(std::string(1'000'000, '[')));
}

TEST(Pods, TheWorkloadFollowsFromTheOwner) {
  for (const auto& [kind, owner, expected] :
       std::vector<std::array<std::string, 3>>{{"StatefulSet", "db", "StatefulSet db"},
                                               {"Job", "report-29348640", "CronJob report"},
                                               {"Job", "migrate-2", "Job migrate-2"},
                                               {"ReplicaSet", "bare", "ReplicaSet bare"},
                                               {"Node", "node-1", "Pod cart-5d9c7b6f8-x2x4z"}}) {
    const Pod pod = pod_of(pod_json("u", 1, "", kind, owner));
    EXPECT_EQ(pod.workload_kind + " " + pod.workload, expected);
  }
  for (const char* name :
       {"my-cart-5d9c7b6f8-x2x4z", "my-cart-x2x4z", "my-cart-0", "my-cart", "my-cart-29348640-x2x4z"})
    EXPECT_EQ(guess_workload(name), "my-cart");
}

TEST(Pods, ImageTags) {
  EXPECT_EQ(image_tag("r:5000/a/b:1.2@sha256:0123"), "1.2");
  EXPECT_EQ(image_tag("r:5000/a/b"), "latest");
  EXPECT_EQ(image_tag("b@sha256:0123456789abcdef"), "0123456789ab");
  EXPECT_EQ(image_tag(""), "");
}

TEST(Watch, GivesTheSamePodsWhereverItIsCut) {
  for_seeds(100, [](Random& random) {
    std::map<std::string, std::string> expected;
    std::string stream;
    const int events = 1 + static_cast<int>(random.below(12));
    for (int version = 1; version <= events; ++version) {
      const std::string uid = std::to_string(random.below(4));
      const std::string label = random.text_from("ab", 3);
      if (random.one_in(5)) {
        stream += event("BOOKMARK", fmt::format(R"({{"metadata":{{"resourceVersion":"{}"}}}})", version));
      } else if (random.one_in(3)) {
        stream += event("DELETED", pod_json(uid, version, label));
        expected.erase(uid);
      } else {
        stream += event(expected.contains(uid) ? "MODIFIED" : "ADDED", pod_json(uid, version, label));
        expected[uid] = label;
      }
    }
    PodTable table;
    WatchStream watch(table);
    for (std::string_view rest = stream; !rest.empty();) {
      const std::string_view piece = rest.substr(0, 1 + random.below(900));
      ASSERT_TRUE(watch.feed(piece));
      rest.remove_prefix(piece.size());
    }
    EXPECT_EQ(table.resource_version(), std::to_string(events));
    ASSERT_EQ(table.size(), expected.size());
    for (const auto& [uid, label] : expected) EXPECT_EQ(table.find(uid, "")->labels.at("env"), label);
  });
}

TEST(Watch, ADamagedEventIsTakenOrChangesNothing) {
  const std::string line = event("ADDED", pod_json("u", 7, "x"));
  for_seeds(1000, [&](Random& random) {
    PodTable table;
    const bool taken = table.apply(random.damaged(line)).has_value();
    EXPECT_EQ(table.size(), taken ? 1 : 0);
    EXPECT_EQ(table.resource_version().empty(), !taken);
  });
}

TEST(Watch, SaysWhyItEnds) {
  PodTable table;
  EXPECT_EQ(table.apply(event("ERROR", R"({"code":410,"message":"too old"})")).error().error_number, 410);
  EXPECT_THAT(WatchStream(table).feed(std::string(9 << 20, ' ')).error().message, HasSubstr("larger than 8"));
  EXPECT_TRUE(table.apply(event(
      "ADDED",
      R"({"metadata":{"uid":"u","resourceVersion":"1","labels":[1],"ownerReferences":7},"spec":"x"})")));
}

TEST(Names, ComeFromEveryKindOfCgroupPath) {
  const std::string id(64, 'c');
  const std::string uid = "0f3a5b1c-2d4e-4f60-8a7b-9c0d1e2f3a4b";
  const std::string slice = "kubepods-burstable-pod0f3a5b1c_2d4e_4f60_8a7b_9c0d1e2f3a4b.slice";
  for (const char* hierarchy : {"0::", "11:cpu,cpuacct:", "1:name=systemd:"}) {
    for (const std::string& path :
         {fmt::format("/kubepods/besteffort/pod{}/{}", uid, id),
          fmt::format("/kubepods/pod{}/crio-{}", uid, id), fmt::format("/../../pod{}/{}", uid, id),
          fmt::format("/../../{}/cri-containerd-{}.scope", slice, id),
          fmt::format("/kubepods.slice/kubepods-burstable.slice/{}/crio-{}.scope/container", slice, id),
          fmt::format("/kubepods.slice/kubepods-burstable.slice/{}/docker-{}.scope", slice, id),
          fmt::format("/system.slice/containerd.service/{}:cri-containerd:{}", slice, id),
          fmt::format("/docker/{}/kubepods/pod{}/{}", std::string(64, 'd'), uid, id)}) {
      const auto found = target::container_from_cgroups(target::parse_cgroups(hierarchy + path + "\n"));
      EXPECT_EQ(found.id + " " + found.pod_uid, fmt::format("{} {}", id, uid)) << path;
    }
  }
  EXPECT_EQ(unit_from_cgroups("0::/system.slice/php8.2-fpm.service\n"), "php8.2-fpm");
  EXPECT_EQ(unit_from_cgroups("0::/user.slice/user@1000.service\n"), "");
  EXPECT_EQ(
      container_name_from_mounts(
          "9 8 8:1 /var/lib/kubelet/pods/u/containers/app/3f2a /dev/termination-log rw - ext4 /dev/sda1 rw\n",
          "u"),
      "app");
  EXPECT_EQ(
      pod_uid_from_mounts("9 8 8:1 /var/lib/kubelet/pods/u/etc-hosts /etc/hosts rw - ext4 /dev/sda1 rw\n"),
      "u");
  EXPECT_EQ(
      pod_uid_from_mounts("9 8 8:1 /var/lib/docker/containers/c/hosts /etc/hosts rw - ext4 /dev/sda1 rw\n"),
      "");
}

class Plans : public ::testing::Test {
 protected:
  Plan plan(const std::string& settings) const {
    const auto parsed =
        parse_settings("server = http://a\napi-server = https://b\nnode = n\n" + settings, "");
    return make_plan(make_config(parsed.value()).value(), found, facts);
  }
  Found found{
      .runtime = "dotnet", .name = "Cart.Api", .container_id = "id-u", .pod_uid = "u", .has_events = true};
  PodFacts facts{pod_of(pod_json("u", 1, "prod"))};
};

TEST_F(Plans, NameAProcessByItsPod) {
  EXPECT_EQ(plan("labels = team=a"), (Plan{"shop/cart",
                                           {{"container", "app"},
                                            {"image", "r:5000/cart:2"},
                                            {"label.env", "prod"},
                                            {"namespace", "shop"},
                                            {"node", "n"},
                                            {"pod", "cart-5d9c7b6f8-x2x4z"},
                                            {"team", "a"},
                                            {"version", "2"},
                                            {"workload", "cart"},
                                            {"workload_kind", "Deployment"}},
                                           "cpu",
                                           ""}));
  for (int i = 0; i < 100; ++i) facts.pod->labels[std::to_string(i)] = "x";
  facts.pod->annotations["service"] = std::string(1000, 'x');
  EXPECT_EQ(plan("").labels.size(), 24);
  EXPECT_LE(plan("").service.size(), 256);
  facts = {};
  EXPECT_EQ(plan("").service, "Cart.Api");
}

TEST_F(Plans, ChooseByNamespaceLabelAndName) {
  for (const char* settings :
       {"namespaces = sh*", "selector = env=prod", "names = cart.*", "names = app", "exclude-names = x"})
    EXPECT_EQ(plan(settings).refusal, "") << settings;
  for (const std::string key : {"namespaces", "selector", "names"})
    EXPECT_THAT(plan(key + " = other").refusal, HasSubstr("`" + key + "`"));
  EXPECT_THAT(plan("exclude-namespaces = shop").refusal, HasSubstr("exclude-namespaces"));
  EXPECT_THAT(plan("exclude-names = shop/cart").refusal, HasSubstr("exclude-names"));
  EXPECT_THAT(plan("profile = annotated").refusal, HasSubstr("lacks the annotation"));
}

TEST_F(Plans, PhpTakesTheEventsThatItHas) {
  found.has_events = false;
  facts = {};
  EXPECT_EQ(plan("events = cpu, alloc").refusal, "");
  EXPECT_THAT(plan("events = alloc").refusal, HasSubstr("only the events"));
}

TEST_F(Plans, AnAnnotationOptsInButCannotUndoAnExclusion) {
  facts.pod->annotations["profile"] = "True";
  EXPECT_EQ(plan("profile = annotated\nselector = other\nnames = other").refusal, "");
  for (const char* settings : {"namespaces = other", "exclude-namespaces = *", "exclude-names = cart"})
    EXPECT_NE(plan(settings).refusal, "") << settings;
  for (const auto& [key, value] :
       {std::pair("profile", "false"), {"profile", "maybe"}, {"containers", "side"}, {"events", "x"}}) {
    facts.pod->annotations = {{key, value}};
    EXPECT_THAT(plan("").refusal, HasSubstr(fmt::format("hotprobe/{}", key)));
  }
}

TEST_F(Plans, LeaveOutAPodWhoseAnnotationsAreNotKnown) {
  facts.pod->annotations["profile"] = "true";
  facts.unseen = "no route";
  for (const char* settings : {"", "kubernetes = required", "selector = !legacy", "names = *"})
    EXPECT_THAT(plan(settings).refusal, HasSubstr("no route")) << settings;
  facts.pod.reset();
  EXPECT_EQ(plan("").refusal, "");
}

TEST_F(Plans, WithKubernetesOffTakeWhatTheNodeKnows) {
  const std::string off = "kubernetes = off\n";
  found.host_name = "db-0";
  facts = {guess_pod(found, {}), "no API server"};
  EXPECT_EQ(plan(off).service, "db");
  EXPECT_THAT(plan(off + "exclude-namespaces = secret").refusal, HasSubstr("not known"));
  facts.pod = guess_pod(found, std::vector<std::string>{"other_x_v", "shop_cart-5d9c7b6f8-x2x4z_u"});
  EXPECT_EQ(plan(off).service, "shop/cart");
  EXPECT_EQ(plan(off + "exclude-namespaces = secret").refusal, "");
}

}  // namespace
}  // namespace hotprobe::agent
