#include "agent/config.h"

#include <gmock/gmock.h>

#include "support/property.h"

namespace hotprobe::agent {
namespace {

using testing::for_seeds;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::Random;

constexpr const char* kServer = "server = https://profiles.example\n";

Result<Config> read(const std::string& text) {
  HP_TRY(const Settings settings, parse_settings(text, "agent.conf"));
  return make_config(settings);
}

std::string error_of(const std::string& text) {
  const auto config = read(text);
  EXPECT_TRUE(!config && config.error().kind == ErrorKind::usage) << text;
  return config ? "" : config.error().message;
}

TEST(Config, NeedsOnlyADestination) {
  const auto config = read(kServer);
  ASSERT_TRUE(config);
  EXPECT_EQ(config->sampling.interval_ns, 10 * kSecond);
  EXPECT_EQ(config->spool_bytes, 256U << 20);
  EXPECT_FALSE(config->listen);
  // The agent's small cost depends on it.
  EXPECT_TRUE(capture_options(config->sampling, config->events)->rates.are_low());
  EXPECT_THAT(error_of(""), HasSubstr("say where profiles go"));
}

TEST(Config, ReadsTheSameHoweverItWasSaved) {
  const std::vector<std::pair<std::string, std::string>> pairs{{"server", "http://a.example"},
                                                               {"wall-rate", "2 Hz"},
                                                               {"spool-size", "1.5Gi"},
                                                               {"exclude-names", "a, b*"}};
  for_seeds(300, [&](Random& random) {
    const auto space = [&] { return random.text_from(" \t", 2); };
    const std::string end = random.one_in(2) ? "\r\n" : "\n";
    std::string text = random.one_in(2) ? "\xEF\xBB\xBF" : "";
    for (auto [key, value] : pairs) {
      for (char& c : key) c = random.one_in(2) ? c : c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
      const char* quote = std::array{"", "\"", "'"}[random.below(3)];
      text += fmt::format("{}{}{}={}{}{}{}{}{}", space(), key, space(), space(), quote, value, quote,
                          random.one_in(2) ? " # why" : space(), end);
      if (random.one_in(2)) text += (random.one_in(2) ? "# rate = 5" : space()) + end;
    }
    const auto config = read(text);
    ASSERT_TRUE(config) << config.error().message;
    EXPECT_EQ(config->destinations[0].url->address.host, "a.example");
    EXPECT_EQ(config->sampling.wall_hz, 2);
    EXPECT_EQ(config->sampling.cpu_hz, 19);
    EXPECT_EQ(config->spool_bytes, 3U << 29);
    EXPECT_THAT(config->excluded_names, ::testing::ElementsAre("a", "b*"));
  });
}

TEST(Config, AnErrorNamesTheLineAndTheCause) {
  for (const auto& [line, expected] : std::vector<std::pair<std::string, std::string>>{
           {"intervall = 5s",
            "agent.conf, line 2: there is no setting 'intervall'; did you mean 'interval'?"},
           {"rate: 5", "line 2: write KEY = VALUE"},
           {"server = http://b", "line 2: server is already set in agent.conf, line 1"},
           {"rate = fast", "line 2: rate: 'fast' is not a number from 1 to 1000"},
           {"rate = nan", "not a number"},
           {"interval = 2h", "is not from 200 ms to 60.0 s"},
           {"spool-size = 3 potatoes", "is not a size"},
           {"events = cpu,fun", "'cpu,fun' is not a list of the events"},
           {"engine = steam", "is not one of auto, probe, perf"},
           {"labels = cost centre=7", "'cost centre' is not a label's name"},
           {"selector = a in b", "is not a label selector"},
           {"window = 10s", "window and period go together"},
           {"window = 1m\nperiod = 1m", "shorter than the period"},
           {"profile = annotated", "need the API server"},
           {std::string("r\0a\0t\0e", 7), "save it as UTF-8"}}) {
    EXPECT_THAT(error_of(kServer + line), HasSubstr(expected));
  }
  EXPECT_THAT(error_of("s3cret-token"), Not(HasSubstr("s3cret")));
  EXPECT_THAT(error_of("server = ftp://me:s3cret@host"), Not(HasSubstr("s3cret")));
}

TEST(Config, DamageGivesAnErrorOrSettingsWithinTheirLimits) {
  const std::string text =
      std::string(kServer) + "rate = 19\ninterval = 10s\nspool-size = 64MiB\nmax-targets = 50\n";
  for_seeds(3000, [&](Random& random) {
    const auto config = read(random.damaged(text));
    if (!config) {
      EXPECT_TRUE(config.error().kind == ErrorKind::usage && !config.error().message.empty());
      return;
    }
    EXPECT_TRUE(config->sampling.cpu_hz >= 1 && config->sampling.cpu_hz <= 1000);
    EXPECT_TRUE(config->sampling.interval_ns > 0 && config->spool_bytes > 0 && config->max_targets > 0);
  });
}

TEST(Selector, MeansWhatItDoesForKubectl) {
  const profile::Labels labels{{"app", "shop"}, {"example.com/tier", "web"}, {"empty", ""}};
  for (const char* text : {"", "app=shop", " app == shop , example.com/tier ", "app in (a, shop),!legacy",
                           "other!=x", "other notin (x)", "empty=", "app!=db,"}) {
    EXPECT_TRUE(Selector::parse(text).value().matches(labels)) << text;
  }
  for (const char* text :
       {"app=Shop", "other", "!app", "app!=shop", "app notin (a,shop)", "other in (x),app", "other="})
    EXPECT_FALSE(Selector::parse(text).value().matches(labels)) << text;
  for (const char* text : {"=a", "a in (", "a in ()", "!a=b", "a b", "a=b=c", "a>1"})
    EXPECT_FALSE(Selector::parse(text)) << text;
}

bool matches_slowly(std::string_view pattern, std::string_view name) {
  if (pattern.empty()) return name.empty();
  if (pattern[0] == '*')
    return matches_slowly(pattern.substr(1), name) ||
           (!name.empty() && matches_slowly(pattern, name.substr(1)));
  return !name.empty() && (pattern[0] == '?' || pattern[0] == name[0]) &&
         matches_slowly(pattern.substr(1), name.substr(1));
}

TEST(Pattern, AgreesWithThePlainDefinition) {
  EXPECT_TRUE(matches_pattern("KUBE-*", "kube-system"));
  for_seeds(5000, [](Random& random) {
    const std::string pattern = random.text_from("ab*?", 6);
    const std::string name = random.text_from("ab*", 7);
    EXPECT_EQ(matches_pattern(pattern, name), matches_slowly(pattern, name)) << pattern << " " << name;
  });
}

}  // namespace
}  // namespace hotprobe::agent
