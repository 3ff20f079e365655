#include "dotnet/providers/providers.h"

#include <algorithm>

#include "base/text.h"
#include "dotnet/mono/provider.h"
#include "dotnet/providers/vocabulary.h"

namespace hotprobe::dotnet::providers {
namespace {

constexpr std::string_view kForm =
    "write NAME[:KEYWORDS[:LEVEL[:KEY=VALUE;...]]], as in Microsoft-Windows-DotNETRuntime:0x8001:4";
constexpr uint64_t kJitAndLoader = 0x8000000018;
constexpr size_t kMaxProviders = 1000;

// Users of dotnet-trace write \" for a quote, and \r\n between the lines of a value.
std::string unescape(std::string_view text) {
  constexpr std::string_view kWritten = "\"\\rnt";
  constexpr std::string_view kMeant = "\"\\\r\n\t";
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const size_t known = text[i] == '\\' && i + 1 < text.size() ? kWritten.find(text[i + 1]) : kWritten.npos;
    plain += known == kWritten.npos ? text[i] : kMeant[known];
    if (known != kWritten.npos) ++i;
  }
  return plain;
}

// Leaves out blank parts.
std::vector<std::string_view> split_outside_quotes(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  bool quoted = false;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size() && text[i] == '"') quoted = !quoted;
    if (i < text.size() && (quoted || text[i] != separator)) continue;
    if (const auto part = trim(text.substr(start, i - start)); !part.empty()) parts.push_back(part);
    start = i + 1;
  }
  return parts;
}

bool is_guid(std::string_view name) {
  return std::ranges::count(name, '-') == 4 && name.size() >= 36 &&
         name.find_first_not_of("0123456789abcdefABCDEF-{}") == name.npos;
}

Result<uint64_t> parse_keywords(std::string_view text) {
  if (text == "*") return UINT64_MAX;
  const std::string lower = to_lower(text);
  if (const auto number = parse_number<uint64_t>(lower.substr(lower.starts_with("0x") ? 2 : 0), 16))
    return *number;
  std::string_view first = text;
  return fail_usage("the keywords '{}' are not a hexadecimal number of at most 16 digits{}", text,
                    clr_keyword_named(take_until(first, '+')) ? " (names go in --clrevents)" : "");
}

Result<std::string> parse_arguments(std::string_view text) {
  if (std::ranges::count(text, '"') % 2 != 0) return fail_usage("a quote is not closed");
  std::string arguments;
  for (const std::string_view pair : split_outside_quotes(text, ';')) {
    if (!pair.contains('=') || pair.starts_with('='))
      return fail_usage("the argument '{}' is not KEY=VALUE", pair);
    arguments.append(arguments.empty() ? "" : ";") += pair;
  }
  return arguments;
}

class Chooser {
 public:
  Result<> add_providers(std::string_view list) {
    const std::string plain = unescape(list);
    const auto parts = split_outside_quotes(plain, ',');
    if (parts.empty()) return fail_usage("--providers names no provider; {}", kForm);
    for (const std::string_view text : parts) {
      Result<ipc::Provider> provider = parse_provider(text);
      if (!provider) return fail_usage("in the provider '{}', {}; {}", text, provider.error().message, kForm);
      HP_CHECK(merge(std::move(*provider)));
    }
    return {};
  }

  // What --providers has named stays as it is.
  Result<> add_profiles(const std::vector<std::string>& lists) {
    const size_t named = choice_.providers.size();
    choice_.needs_rundown = named > 0 || lists.empty();
    for (const std::string& list : lists) {
      for (const std::string_view name : split(list, ',')) {
        HP_TRY(auto providers, profile_named(name));
        choice_.needs_rundown = choice_.needs_rundown || to_lower(trim(name)) != "gc-collect";
        ChosenProfile& profile = choice_.profiles.emplace_back(ChosenProfile{to_lower(trim(name))});
        for (ipc::Provider& provider : providers) {
          profile.providers.push_back(provider.name);
          const ipc::Provider* known = find(provider.name);
          if (known == nullptr || known >= choice_.providers.data() + named)
            HP_CHECK(merge(std::move(provider)));
        }
      }
    }
    return {};
  }

  Result<> add_clr_events(std::string events, std::string_view level) {
    ipc::Provider provider{.name = std::string(kClrProvider)};
    if (!level.empty()) {
      HP_TRY(provider.level, parse_level(level));
    }
    if (events.empty()) {
      if (!level.empty()) set_clr_level(provider.level);
      return {};
    }
    std::ranges::replace(events, ',', '+');
    for (const std::string_view name : split(events, '+')) {
      HP_TRY(const uint64_t keyword, clr_keyword_named(name));
      provider.keywords |= keyword;
    }
    choice_.needs_rundown = true;
    return merge(std::move(provider));
  }

  ProviderChoice finish() {
    if (const ipc::Provider* clr = find(kClrProvider); clr != nullptr && clr->keywords == 0)
      warn(fmt::format("without keywords, {0} sends next to nothing; try {0}:0x1F:5, or --clrevents",
                       clr->name));
    return std::move(choice_);
  }

 private:
  void warn(std::string text) { choice_.warnings.push_back(std::move(text)); }

  ipc::Provider* find(std::string_view name) {
    const std::string lower = to_lower(name);
    const auto found = std::ranges::find_if(
        choice_.providers, [&](const ipc::Provider& provider) { return to_lower(provider.name) == lower; });
    return found == choice_.providers.end() ? nullptr : &*found;
  }

  Result<uint32_t> parse_level(std::string_view text) {
    HP_TRY(const uint32_t level, level_named(text));
    if (level > kMaxVerbose) warn(fmt::format("there is no level {}; taking 5, the most verbose", level));
    return std::min(level, kMaxVerbose);
  }

  Result<ipc::Provider> parse_provider(std::string_view text) {
    ipc::Provider provider{.name = std::string(trim(take_until(text, ':')))};
    if (provider.name.empty()) return fail_usage("the name is missing");
    if (is_guid(provider.name)) return fail_usage("EventPipe knows a provider by its name, not its GUID");
    if (provider.name.find_first_of("=;\"[") != std::string::npos)
      return fail_usage("'{}' is not a name (put a value with commas in double quotes)", provider.name);
    if (to_lower(provider.name) == to_lower(kClrProvider)) provider.name = kClrProvider;
    const bool is_mono =
        to_lower(provider.name) == to_lower(mono::kProfilerProvider) || provider.name == "mono";
    if (is_mono) provider = {.name = std::string(mono::kProfilerProvider), .level = kMaxVerbose};

    std::string_view keywords = trim(take_until(text, ':'));
    std::string_view level = trim(take_until(text, ':'));
    // Mono's tracing guide has this slip.
    if (const size_t slip = keywords.find(';'); slip != keywords.npos && level.empty()) {
      level = keywords.substr(slip + 1);
      keywords = keywords.substr(0, slip);
      warn(fmt::format("taking '{0};{1}' for '{0}:{1}'", keywords, level));
    }
    if (!keywords.empty()) {
      const Result<uint64_t> number = parse_keywords(keywords);
      HP_TRY(provider.keywords, number || !is_mono ? number : mono::parse_keywords(keywords));
    }
    if (!level.empty()) {
      HP_TRY(provider.level, parse_level(level));
    }
    HP_TRY(provider.arguments, parse_arguments(text));
    return provider;
  }

  Result<> merge(ipc::Provider provider) {
    ipc::Provider* known = find(provider.name);
    if (known == nullptr) {
      if (choice_.providers.size() == kMaxProviders)
        return fail_usage("a session takes at most {} providers", kMaxProviders);
      choice_.providers.push_back(std::move(provider));
      return {};
    }
    if (!known->arguments.empty() && !provider.arguments.empty() && known->arguments != provider.arguments)
      return fail_usage("the provider {} is given twice with arguments; join them with ;", provider.name);
    if (known->arguments.empty()) known->arguments = std::move(provider.arguments);
    known->keywords |= provider.keywords;
    // Level 0 lets everything through.
    known->level = known->level == 0 || provider.level == 0 ? 0 : std::max(known->level, provider.level);
    return {};
  }

  void set_clr_level(uint32_t level) {
    ipc::Provider* clr = find(kClrProvider);
    if (clr == nullptr) return warn("--clreventlevel does nothing without --clrevents");
    clr->level = level;
    if (clr->keywords != 0) return;
    // Mono's tracing guide asks for JIT and loader events in this way.
    clr->keywords = kJitAndLoader;
    warn(
        fmt::format("no keywords were given, so taking those for JIT and loader events: {}", describe(*clr)));
  }

  ProviderChoice choice_;
};

}  // namespace

Result<ProviderChoice> choose_providers(const ProviderFlags& flags) {
  Chooser chooser;
  for (const std::string& list : flags.providers) HP_CHECK(chooser.add_providers(list));
  const std::vector<std::string> usual{flags.wants_stacks ? "dotnet-common,dotnet-sampled-thread-time"
                                                          : "dotnet-common"};
  const bool chosen = !flags.providers.empty() || !flags.profiles.empty() || !flags.clr_events.empty();
  HP_CHECK(chooser.add_profiles(chosen ? flags.profiles : usual));
  HP_CHECK(chooser.add_clr_events(flags.clr_events, flags.clr_level));
  return chooser.finish();
}

std::string describe(const ipc::Provider& provider) {
  return fmt::format("{}:0x{:X}:{}", provider.name, provider.keywords, provider.level);
}

}  // namespace hotprobe::dotnet::providers
