// What the built-in at the top of a stack asks of a database or a web server.
#pragma once

#include "base/clock.h"
#include "php/values.h"
#include "wire/php_queries.h"

namespace hotprobe::php {

// What the built-in at the top of the stack may ask for.
wire::php::Asker asker_of(const Stack& stack);

class QueryFinder {
 public:
  // A statement without its literals, "GET host/path" or "Redis GET"; else empty.
  std::string query_of(const Stack& stack, Memory& memory, const Layout& layout);

 private:
  std::string read_query(const Stack& stack, const Layout& layout, wire::php::Asker asker);
  std::string read_http_call(const Stack& stack, const Layout& layout, wire::php::Ask ask);
  std::string calls_of_curl_multi(const Value& handle, const Layout& layout);
  std::string url_of_curl(const Value& handle, const Layout& layout);
  uint64_t find_url_offset(uint64_t easy);

  Snapshot snapshot_;
  std::vector<Range> used_;  // by the last reading
  uint64_t url_offset_ = 0;  // in libcurl's handle
  Deadline next_search_ = Deadline::after(0);
};

}  // namespace hotprobe::php
