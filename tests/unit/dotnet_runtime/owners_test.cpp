#include "dotnet/runtime/owners.h"

#include <gmock/gmock.h>

#include "support/property.h"

namespace hotprobe::dotnet::runtime {
namespace {

using profile::Owner;

constexpr std::string_view kDepsWithPackages = R"({
  "targets": {".NETCoreApp,Version=v8.0": {
    "Shop/1.0.0": {"runtime": {"Shop.dll": {}}},
    "Microsoft.Billing/1.0.0": {"runtime": {"Microsoft.Billing.dll": {}}},
    "SQLitePCLRaw.core/2.1.6": {"runtime": {"lib/netstandard2.0/SQLitePCLRaw.core.dll": {}}},
    "Driver/1.0.0": {"runtimeTargets": {"runtimes/unix/lib/net6.0/Driver.dll": {"rid": "unix"}}},
    "Legacy/1.0.0.0": {"runtime": {"Legacy.dll": {}}}}},
  "libraries": {
    "Shop/1.0.0": {"type": "project"}, "Microsoft.Billing/1.0.0": {"type": "project"},
    "SQLitePCLRaw.core/2.1.6": {"type": "package"}, "Driver/1.0.0": {"type": "package"},
    "Legacy/1.0.0.0": {"type": "reference"}}})";

Owner owner_of(std::string_view deps, const std::string& assembly, const std::string& class_name = "Any") {
  Owners owners;
  owners.add(deps);
  profile::Recording chunk{.frames = {{.function = "F",
                                       .class_name = class_name,
                                       .module = assembly,
                                       .kind = profile::FrameKind::managed}}};
  owners.mark(chunk);
  return chunk.frames[0].owner;
}

TEST(Owners, TellProjectsFromPackages) {
  EXPECT_EQ(owner_of(kDepsWithPackages, "Shop"), Owner::application);
  EXPECT_EQ(owner_of(kDepsWithPackages, "Microsoft.Billing", "Microsoft.Billing.Invoice"),
            Owner::application);
  EXPECT_EQ(owner_of(kDepsWithPackages, "Shop", "System.Text.RegularExpressions.Generated.Runner"),
            Owner::library);
  EXPECT_EQ(owner_of(kDepsWithPackages, "SQLitePCLRaw.Core"), Owner::library);
  EXPECT_EQ(owner_of(kDepsWithPackages, "Driver"), Owner::library);
  EXPECT_EQ(owner_of(kDepsWithPackages, "Legacy"), Owner::unknown);
  EXPECT_EQ(owner_of(kDepsWithPackages, "Plugin"), Owner::unknown);
  EXPECT_EQ(owner_of("\xEF\xBB\xBF" + std::string(kDepsWithPackages), "Shop"), Owner::application);
}

TEST(Owners, NeverTakeAPackageOfADamagedFileForAProject) {
  testing::for_seeds(500, [](testing::Random& random) {
    EXPECT_NE(owner_of(random.damaged(std::string(kDepsWithPackages)), "Driver"), Owner::application);
  });
  for (const std::string& odd :
       {std::string(100'000, '['), std::string(R"({"targets": {"a": {"b": 1}}, "libraries": 2})")})
    EXPECT_EQ(owner_of(odd, "Shop"), Owner::unknown);
}

}  // namespace
}  // namespace hotprobe::dotnet::runtime
