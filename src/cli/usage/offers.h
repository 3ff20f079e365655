// What a shell may offer for a word that is being typed.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cli/usage/description.h"

namespace hotprobe::cli {

struct Offer {
  std::string word;
  std::string remark;
};

// `words` follow the program's name, and the last is the one being typed. No offer means: a file name.
// A target whose name a shell would not take as one plain word is left out.
std::vector<Offer> offers_for(std::span<const CommandDescription> commands,
                              std::span<const std::string> words,
                              const std::function<std::vector<Offer>()>& list_targets);

}  // namespace hotprobe::cli
