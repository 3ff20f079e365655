// The query parameters of a request. Each is taken once, and what is left over is refused: a misspelt filter
// must not pass for no filter.
#pragma once

#include "server/problem.h"
#include "server/store.h"

namespace hotprobe::server {

class Parameters {
 public:
  Parameters(net::Fields fields, int64_t now_s) : fields_(std::move(fields)), now_s_(now_s) {}

  // An empty value counts as none.
  Outcome<std::optional<std::string>> text(std::string_view name);
  // One of `choices`; by default the first.
  Outcome<std::string> choice(std::string_view name, std::initializer_list<std::string_view> choices);
  Outcome<std::optional<int64_t>> time(std::string_view name);
  Outcome<std::optional<profile::Event>> event();
  Outcome<std::string> service();
  Outcome<std::optional<uint64_t>> trace();

  // `label` and its short forms, each after the prefix.
  Outcome<profile::Labels> labels(const std::string& prefix = "");
  Outcome<Selector> selector(bool needs_service);
  // The other side of a comparison, which differs from `after` in what the base_ parameters say.
  Outcome<Selector> base_selector(const Selector& after);

  Outcome<> finish() const;

 private:
  std::vector<std::string> take(std::string_view name);
  Outcome<Selector> with_range(Selector selector, const std::string& prefix);

  net::Fields fields_;
  int64_t now_s_;
};

}  // namespace hotprobe::server
