#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "wire/php_filter.h"

namespace hotprobe::php::trace {

// Globs for names and paths, in the form that the extension reads.
class Filter {
 public:
  using Kind = wire::php::FilterKind;

  // Takes a name as people type it: \App\Cart->total() is App\Cart::total. A URL without * is a part of the
  // path.
  Result<> add(Kind kind, std::string_view typed);
  // phptrace's "type=function,content=strlen", which looks for a part of the name.
  Result<> add_phptrace(std::string_view typed);

  const std::string& encoded() const { return encoded_; }
  bool has_urls() const { return has_urls_; }
  bool selects_url(std::string_view path) const { return wire::php::selects_url(encoded_, path); }
  bool selects_call(std::string_view class_name, std::string_view function) const {
    return wire::php::selects_call(encoded_, class_name, function);
  }

 private:
  std::string encoded_;
  bool has_urls_ = false;
};

}  // namespace hotprobe::php::trace
