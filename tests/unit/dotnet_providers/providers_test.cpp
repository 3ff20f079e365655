#include <gmock/gmock.h>

#include "dotnet/providers/providers.h"
#include "support/property.h"

namespace hotprobe::dotnet::providers {
namespace {

using ::testing::HasSubstr;

std::string chosen(const ProviderFlags& flags) {
  const auto choice = choose_providers(flags);
  if (!choice) return choice.error().message;
  std::string text;
  for (const ipc::Provider& provider : choice->providers)
    text += describe(provider) + ":" + provider.arguments + " ";
  return text;
}

TEST(Providers, ReadsWhatDotnetTraceReads) {
  EXPECT_EQ(chosen({.providers = {"A, B:ff:Verbose,C::2:k=v;l=a:b,", "b:0X100"}}),
            "A:0x0:4: B:0x1FF:5: C:0x0:2:k=v;l=a:b ");
  EXPECT_EQ(chosen({.providers = {R"(A:*:5:Spec=\"x=1;y,z\r\nw\",B)"}}),
            "A:0xFFFFFFFFFFFFFFFF:5:Spec=\"x=1;y,z\r\nw\" B:0x0:4: ");
  EXPECT_EQ(chosen({}), "Microsoft-Windows-DotNETRuntime:0x100003801D:4: ");
  EXPECT_EQ(chosen({.wants_stacks = true}),
            "Microsoft-Windows-DotNETRuntime:0x100003801D:4: Microsoft-DotNETCore-SampleProfiler:0x0:4: ");
  EXPECT_EQ(chosen({.profiles = {"GC-Verbose"}, .clr_events = "JIT+contention"}),
            "Microsoft-Windows-DotNETRuntime:0xC013:5: ");
  EXPECT_EQ(chosen({.providers = {"microsoft-windows-dotnetruntime:8:2"}, .profiles = {"gc-verbose"}}),
            "Microsoft-Windows-DotNETRuntime:0x8:2: ");
  EXPECT_FALSE(choose_providers({.profiles = {"gc-collect"}})->needs_rundown);
  EXPECT_TRUE(choose_providers({.profiles = {"gc-collect,database"}})->needs_rundown);
}

TEST(Providers, TakesTheSlipsOfMonosGuideForWhatTheyMean) {
  EXPECT_EQ(chosen({.providers = {"M:0x40020000000;4"}}), "M:0x40020000000:4: ");
  EXPECT_EQ(chosen({.providers = {"Microsoft-Windows-DotNETRuntime"}, .clr_level = "verbose"}),
            "Microsoft-Windows-DotNETRuntime:0x8000000018:5: ");
}

TEST(Providers, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {":1", "the name is missing"},
      {",", "names no provider"},
      {"A:0x11111111111111111", "at most 16 digits"},
      {"A:1:-1", "'-1' is not a level"},
      {"A:1:4:k", "'k' is not KEY=VALUE"},
      {"A:1:4:k=\"v", "quote is not closed"},
      {"A:1:4:k=1,A:1:4:k=2", "twice"},
      {"e13c0d23-ccbc-4e12-931b-d9cc2eee27e4", "GUID"}};
  for (const auto& [text, cause] : cases) EXPECT_THAT(chosen({.providers = {text}}), HasSubstr(cause));
}

TEST(Providers, WhatIsAcceptedReadsBackTheSame) {
  testing::for_seeds(3000, [](testing::Random& random) {
    const auto choice = choose_providers({.providers = {random.text_from("ab1::,;=\"x ", 12)}});
    if (!choice) {
      EXPECT_EQ(choice.error().kind, ErrorKind::usage);
      return;
    }
    for (const ipc::Provider& provider : choice->providers) {
      const std::string text = describe(provider) + ":" + provider.arguments;
      EXPECT_EQ(chosen({.providers = {text}}), text + " ");
    }
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::providers
