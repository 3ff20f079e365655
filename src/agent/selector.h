// Label selectors as kubectl writes them, and name patterns.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::agent {

class Selector {
 public:
  // "app=shop,tier!=db,env in (prod,staging),canary,!legacy". The empty one matches everything.
  static Result<Selector> parse(std::string_view text);
  bool matches(const profile::Labels& labels) const;
  bool empty() const { return terms_.empty(); }

 private:
  struct Term {
    std::string key;
    std::vector<std::string> values;  // none: any value
    bool negated = false;
  };
  static Result<Term> parse_term(std::string_view text);
  std::vector<Term> terms_;
};

// `*` stands for any text and `?` for one character; case does not count.
bool matches_pattern(std::string_view pattern, std::string_view name);
bool matches_any(std::span<const std::string> patterns, std::string_view name);

// Trimmed, and without empty items.
std::vector<std::string> split_list(std::string_view text);

}  // namespace hotprobe::agent
