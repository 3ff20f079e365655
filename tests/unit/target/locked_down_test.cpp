#include <gmock/gmock.h>

#include "support/property.h"
#include "target/cgroup_folders.h"
#include "target/security_module.h"

namespace hotprobe::target {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(GroupPlace, CountsTheLevelsThatOurNamespaceDoesNotName) {
  EXPECT_THAT(place_below("/", "/a/b").value().names, ElementsAre("a", "b"));
  EXPECT_THAT(place_below("/docker/1", "/docker/1").value().names, ElementsAre());
  const GroupPlace sibling = place_below("/../../..", "/../../pod/app").value();
  EXPECT_EQ(sibling.unnamed_levels, 1U);
  EXPECT_THAT(sibling.names, ElementsAre("pod", "app"));
  EXPECT_FALSE(place_below("/", "/../app"));
  EXPECT_FALSE(place_below("/../other", "/../app"));
  EXPECT_FALSE(place_below("/docker/1", "/docker/12"));
}

TEST(GroupPlace, NeverLeadsUpwards) {
  testing::for_seeds(3000, [](testing::Random& random) {
    const auto place = place_below(random.damaged("/../../a"), random.damaged("/../../a/../b"));
    EXPECT_THAT(place.value_or(GroupPlace()).names, ::testing::Each(::testing::Ne("..")));
  });
}

TEST(SecurityModule, IsBlamedOnlyWhereItConfinesUs) {
  const Error apparmor = blame_label("cri-containerd.apparmor.d (enforce)", "unconfined").value();
  EXPECT_THAT(apparmor.message, HasSubstr("AppArmor"));
  EXPECT_THAT(apparmor.fix, HasSubstr("agent.appArmorProfile"));
  const std::string other = "system_u:system_r:container_t:s0:c3,c4";
  const Error selinux = blame_label("system_u:system_r:container_t:s0:c1,c2", other).value();
  EXPECT_THAT(selinux.message,
              ::testing::AllOf(HasSubstr("SELinux"), HasSubstr("c1,c2"), HasSubstr("c3,c4")));
  EXPECT_THAT(selinux.fix, HasSubstr("agent.seLinuxOptions"));
  for (const char* ours :
       {"", "kernel", "unconfined", "mine (complain)", "system_u:system_r:spc_t:s0", other.c_str()})
    EXPECT_FALSE(blame_label(ours, other)) << ours;
}

}  // namespace
}  // namespace hotprobe::target
