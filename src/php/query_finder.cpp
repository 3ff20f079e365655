#include "php/query_finder.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/text.h"
#include "profile/endpoint_path.h"
#include "profile/statement.h"

namespace hotprobe::php {
namespace {

constexpr size_t kLongestStatement = 4096;
constexpr size_t kLongestUrl = 400;
constexpr size_t kMostRangesAhead = 64;
constexpr int64_t kSearchPauseNs = 200 * kMillisecond;

using wire::php::Ask;
using wire::php::Asker;

std::string statement_in(Snapshot& snapshot, const Layout& layout, const Call& call, Asker asker) {
  if (asker.ask == Ask::prepared)
    return Value::this_of(snapshot, layout, call)["queryString"].text(kLongestStatement);
  for (uint32_t index = asker.arguments; index-- > 0;) {
    if (const Value value = Value::argument_of(snapshot, layout, call, index); value.type() == Type::string)
      return value.text(kLongestStatement);
  }
  return "";
}

}  // namespace

Asker asker_of(const Stack& stack) {
  if (stack.state == Stack::State::changing || stack.calls.empty()) return {};
  const Function& function = *stack.calls.back().function;
  return function.is_internal() ? wire::php::asker_of(function.class_name, function.name) : Asker();
}

// No header has the layout of libcurl's handle. It has two copies of its URL, of which the later one follows
// redirects. It has one of a proxy's, and points twice to one of a referrer.
uint64_t QueryFinder::find_url_offset(uint64_t easy) {
  constexpr uint64_t kHandleBytes = 6 << 10;
  const std::string_view handle = snapshot_.bytes(easy, kHandleBytes);
  std::vector<Range> targets;
  for (size_t at = 0; at < handle.size(); at += sizeof(uint64_t))
    targets.push_back({field(handle, at), sizeof(uint64_t)});
  snapshot_.fetch(targets);
  struct Copies {
    std::set<uint64_t> addresses;
    uint64_t offset = 0;
  };
  std::map<std::string, Copies> urls;
  for (size_t index = 0; index < targets.size(); ++index) {
    const uint64_t address = targets[index].address;
    if (!snapshot_.rest_from(targets[index]).starts_with("http")) continue;
    std::string called = profile::host_and_path(snapshot_.c_string(address, kLongestUrl));
    if (called.ends_with('/')) called.pop_back();
    Copies& copies = urls[called];
    copies.addresses.insert(address);
    // Of two pointers to one copy, either may be left over from a block that was there before.
    if (std::ranges::count(targets, address, &Range::address) == 1) copies.offset = index * sizeof(uint64_t);
    if (!called.empty() && copies.addresses.size() > 1 && copies.offset != 0) return copies.offset;
  }
  return 0;
}

// PHP's own record begins with libcurl's handle. From PHP 8 it ends in the object, whose handlers say how
// far.
std::string QueryFinder::url_of_curl(const Value& handle, const Layout& layout) {
  const auto word = [&](uint64_t address) { return snapshot_.word(address).value_or(0); };
  uint64_t record = 0;
  if (handle.type() == Type::resource && layout.major < 8) record = word(handle.content() + 16);
  if (handle.type() == Type::object)
    record = handle.content() -
             static_cast<uint32_t>(word(word(handle.content() + layout.object_class + sizeof(uint64_t))));
  const uint64_t easy = word(record);
  if (url_offset_ == 0 && easy != 0 && next_search_.passed()) {
    url_offset_ = find_url_offset(easy);
    next_search_ = Deadline::after(kSearchPauseNs);
  }
  return url_offset_ == 0 || easy == 0
             ? ""
             : std::string(snapshot_.c_string(word(easy + url_offset_), kLongestUrl));
}

std::string QueryFinder::read_http_call(const Stack& stack, const Layout& layout) {
  const Call& leaf = stack.calls.back();
  const Value first = Value::argument_of(snapshot_, layout, leaf, 0);
  const std::string called =
      profile::host_and_path(leaf.function->name == "curl_exec" ? url_of_curl(first, layout) : first.text());
  // Only Guzzle's request tells the method.
  for (const Call& call : stack.calls | std::views::reverse | std::views::take(8)) {
    if (call.function->name != "__invoke" || !call.function->class_name.starts_with("GuzzleHttp\\Handler\\"))
      continue;
    const std::string method = Value::argument_of(snapshot_, layout, call, 0)["method"].text(16);
    if (!method.empty() && !called.empty()) return fmt::format("{} {}", method, called);
  }
  return called.empty() ? "" : "HTTP " + called;
}

std::string QueryFinder::read_query(const Stack& stack, const Layout& layout, Asker asker) {
  if (asker.ask == Ask::url || asker.ask == Ask::curl) return read_http_call(stack, layout);
  return profile::without_literals(statement_in(snapshot_, layout, stack.calls.back(), asker));
}

std::string QueryFinder::query_of(const Stack& stack, Memory& memory, const Layout& layout) {
  const Asker asker = asker_of(stack);
  if (asker.ask == Ask::redis) return "Redis " + to_lower(stack.calls.back().function->name);
  if (asker.ask == Ask::nothing || asker.ask > Ask::curl) return "";
  // A query can be over in 100 µs, so all that the last one needed is fetched at once.
  const auto read = [&] {
    snapshot_.begin(memory);
    snapshot_.fetch(used_);
    used_.clear();
    snapshot_.log_to(&used_);
    std::string query = read_query(stack, layout, asker);
    snapshot_.log_to(nullptr);
    if (used_.size() > kMostRangesAhead) used_.clear();
    return query;
  };
  // A string that is freed between two reads can be any other by then, and so a secret.
  std::string query = read();
  return !query.empty() && read() == query ? query : "";
}

}  // namespace hotprobe::php
