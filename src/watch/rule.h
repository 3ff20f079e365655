// The rules of `watch` and of the agent, as people write them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "runtime/options.h"

namespace hotprobe::watch {

struct Rule {
  enum class Kind : uint8_t { cpu, memory, request, gc, finding, method, signal, exit, crash, oom };

  Kind kind = Kind::signal;
  std::string text;       // as it was written
  double level = 0;       // in cores, bytes or nanoseconds, or a share
  bool is_share = false;  // of the limit
  std::string pattern;    // a method, or a kind of finding; empty for any
  bool is_default = false;
  bool operator==(const Rule&) const = default;

  std::string_view name() const;  // "cpu"
  bool is_about_end() const { return kind >= Kind::exit; }
};

// "cpu>80%, request>2s". The word "default" stands for the default rules. A failure is a usage error with
// examples.
Result<std::vector<Rule>> parse_rules(std::string_view list);

// Adds what a capture must take for them.
void prepare_options(std::span<const Rule> rules, runtime::Options& options);

}  // namespace hotprobe::watch
