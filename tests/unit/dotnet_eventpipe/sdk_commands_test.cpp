#include "dotnet/eventpipe/sdk_commands.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

TEST(SdkCommands, AreToldFromApplications) {
  for (const char* tool : {"/usr/bin/dotnet run --project Shop", "dotnet watch",
                           "dotnet exec /usr/lib/dotnet/sdk/8.0.100/MSBuild.dll",
                           "/opt/dotnet/sdk/10.0.100-rc.1/Roslyn/bincore/csc @response"})
    EXPECT_TRUE(is_of_sdk(split(tool, ' '))) << tool;
  for (const char* application :
       {"dotnet Shop.dll run", "./Shop watch", "dotnet /home/ann/sdk/samples/Shop.dll", "",
        "dotnet Shop.dll /usr/lib/dotnet/sdk/8.0.100/MSBuild.dll"})
    EXPECT_FALSE(is_of_sdk(split(application, ' '))) << application;
  EXPECT_FALSE(starts_application(split("dotnet build", ' ')));
}

}  // namespace
}  // namespace hotprobe::dotnet::eventpipe
