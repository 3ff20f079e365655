#include "cli/usage/offers.h"

#include <algorithm>
#include <array>

namespace hotprobe::cli {
namespace {

bool contains(std::span<const std::string> words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

bool is_plain_word(std::string_view word) {
  return std::ranges::all_of(word, [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           std::string_view("/._-").contains(c);
  });
}

// The option whose value is being typed, else the argument, else null.
const Parameter* parameter_after(const CommandDescription& command, std::span<const std::string> before) {
  const Parameter* open_option = nullptr;
  size_t arguments = 0;
  for (const std::string& word : before) {
    if (open_option != nullptr) {
      if (word != "=") open_option = nullptr;  // bash splits --view=gc into three words
    } else if (word.starts_with('-')) {
      const auto option = std::ranges::find_if(
          command.options, [&](const Parameter& p) { return contains(p.spellings, word); });
      if (option != command.options.end() && !option->value.empty()) open_option = &*option;
    } else {
      ++arguments;
    }
  }
  if (open_option != nullptr) return open_option;
  return arguments < command.arguments.size() ? &command.arguments[arguments] : nullptr;
}

std::vector<Offer> all_offers(std::span<const CommandDescription> commands,
                              std::span<const std::string> words,
                              const std::function<std::vector<Offer>()>& list_targets) {
  std::vector<Offer> offers;
  if (words.size() == 1 || (words.size() == 2 && words.front() == "help")) {
    for (const CommandDescription& command : commands) offers.push_back({command.name, command.summary});
    return offers;
  }
  const auto command = std::ranges::find_if(commands, [&](const CommandDescription& c) {
    return c.name == words.front() || contains(c.aliases, words.front());
  });
  const auto before = words.subspan(1, words.size() - 2);
  if (command == commands.end() || contains(before, "--")) return offers;

  if (const size_t equals = words.back().find('=');
      words.back().starts_with("--") && equals != std::string::npos) {
    const std::string option = words.back().substr(0, equals);
    offers = all_offers(commands, std::array{words.front(), option, words.back().substr(equals + 1)},
                        list_targets);
    for (Offer& offer : offers) offer.word.insert(0, option + "=");
  } else if (words.back().starts_with('-')) {
    offers.push_back({"--help", "Show the flags and examples"});
    for (const Parameter& option : command->options) {
      for (const std::string& spelling : option.spellings) offers.push_back({spelling, option.help});
    }
  } else if (const Parameter* parameter = parameter_after(*command, before)) {
    if (parameter->value == "TARGET") offers = list_targets();
    // After a comma comes the next item of a list.
    const std::string listed = words.back().substr(0, words.back().rfind(',') + 1);
    std::erase_if(offers, [](const Offer& offer) { return !is_plain_word(offer.word); });
    for (const std::string& word : parameter->suggestions) offers.push_back({listed + word});
  }
  return offers;
}

}  // namespace

std::vector<Offer> offers_for(std::span<const CommandDescription> commands,
                              std::span<const std::string> words,
                              const std::function<std::vector<Offer>()>& list_targets) {
  if (words.empty()) return {};
  std::vector<Offer> offers = all_offers(commands, words, list_targets);
  std::erase_if(offers, [&](const Offer& offer) { return !offer.word.starts_with(words.back()); });
  return offers;
}

}  // namespace hotprobe::cli
