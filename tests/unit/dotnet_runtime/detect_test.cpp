#include "dotnet/runtime/detect.h"

#include <unistd.h>

#include "dotnet/runtime/diagnostics_port.h"
#include "support/property.h"

namespace hotprobe::dotnet::runtime {
namespace {

constexpr std::string_view kDeps = R"("runtimepack.Microsoft.NETCore.App.Runtime.linux-x64": "8.0.15"})";

TEST(Detect, TakesTheVersionFromTheSharedFrameworksFolder) {
  const auto self = target::Process::open(getpid());
  const auto found =
      detect(*self, target::parse_maps("1-2 r-xp 0 0:0 1 /d/Microsoft.NETCore.App/10.0.0-rc.1/libcoreclr.so\n"
                                       "3-4 r-xp 0 0:0 2 /lib/ld-musl-x86_64.so.1\n"));
  ASSERT_TRUE(found);
  EXPECT_EQ(found->version, "10.0.0-rc.1");
  EXPECT_EQ(found->major, 10);
  EXPECT_TRUE(found->musl);
  EXPECT_FALSE(detect(*self, *self->maps()));
}

TEST(Detect, ReadsBothFormsOfADepsFile) {
  EXPECT_EQ(version_from_deps(kDeps), "8.0.15");
  EXPECT_EQ(version_from_deps(R"("runtimepack.Microsoft.NETCore.App.Runtime.linux-x64/3.1.32": {)"),
            "3.1.32");
  testing::for_seeds(3000, [](testing::Random& random) {
    const std::string version = version_from_deps(random.damaged(std::string(kDeps)));
    EXPECT_EQ(version.find_first_not_of("0123456789.-abcdefghijklmnopqrstuvwxyz"), std::string::npos);
  });
}

TEST(Settings, TheNewerPrefixWins) {
  EXPECT_EQ(switched_off_by({{"COMPlus_EnableDiagnostics", "0"}}, "EnableDiagnostics"),
            "COMPlus_EnableDiagnostics=0");
  EXPECT_FALSE(switched_off_by({{"COMPlus_EnableDiagnostics", "0"}, {"DOTNET_EnableDiagnostics", "1"}},
                               "EnableDiagnostics"));
}

}  // namespace
}  // namespace hotprobe::dotnet::runtime
