#include "php/query_finder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/text.h"
#include "php/prepared_text.h"
#include "profile/endpoint_path.h"
#include "profile/statement.h"

namespace hotprobe::php {
namespace {

constexpr size_t kLongestStatement = 4096;
constexpr size_t kLongestUrl = 400;
constexpr size_t kMostRangesAhead = 64;
constexpr size_t kMostTransfers = 16, kTransfersShown = 3;
constexpr size_t kFramesOfClient = 16;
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

// The client library has dropped the text, but Doctrine still has it, and so may the code that prepared it.
std::string executed_statement(Snapshot& snapshot, const Layout& layout, const Stack& stack, Asker asker) {
  for (const Call& call : stack.calls | std::views::reverse | std::views::take(kFramesOfClient)) {
    const auto& [type, name] = std::tie(call.function->class_name, call.function->name);
    if (type == "Doctrine\\DBAL\\Connection" &&
        wire::php::is_one_of(name, {"executeQuery", "executeStatement"}))
      return Value::argument_of(snapshot, layout, call, 0).text(kLongestStatement);
    if (type == "Doctrine\\DBAL\\Statement")
      return Value::this_of(snapshot, layout, call)["sql"].text(kLongestStatement);
  }
  // It also waits for statements that were not prepared.
  if (stack.calls.back().function->name == "pg_get_result") return "";
  const std::string name = statement_in(snapshot, layout, stack.calls.back(), asker);
  const std::string text = prepared_text(stack, name, snapshot, layout, kLongestStatement);
  return text.empty() ? "EXECUTE " + name : text;
}

// What the extension keeps for a resource or an object. An object's handlers say how far before it that
// begins.
uint64_t record_of(const Value& handle, Snapshot& snapshot, const Layout& layout) {
  const auto word = [&](uint64_t address) { return snapshot.word(address).value_or(0); };
  if (handle.type() == Type::resource)
    return word(handle.content() + (std::pair(layout.major, layout.minor) < std::pair(8U, 1U) ? 16 : 24));
  if (handle.type() != Type::object) return 0;
  return handle.content() -
         static_cast<uint32_t>(word(word(handle.content() + layout.object_class + sizeof(uint64_t))));
}

// A php_stream has the name that it was opened by two words after its resource.
std::string name_of_stream(const Value& handle, Snapshot& snapshot, const Layout& layout) {
  constexpr uint64_t kStreamBytes = 176, kToName = 16;
  const std::string_view stream = handle.type() == Type::resource
                                      ? snapshot.bytes(record_of(handle, snapshot, layout), kStreamBytes)
                                      : "";
  for (size_t at = 0; at + kToName < stream.size(); at += sizeof(uint64_t)) {
    if (field(stream, at) == handle.content())
      return std::string(snapshot.c_string(field(stream, at + kToName), kLongestUrl));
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

// PHP's own record begins with libcurl's handle.
std::string QueryFinder::url_of_curl(const Value& handle, const Layout& layout) {
  const auto word = [&](uint64_t address) { return snapshot_.word(address).value_or(0); };
  const uint64_t easy = word(record_of(handle, snapshot_, layout));
  if (url_offset_ == 0 && easy != 0 && next_search_.passed()) {
    url_offset_ = find_url_offset(easy);
    next_search_ = Deadline::after(kSearchPauseNs);
  }
  return url_offset_ == 0 || easy == 0
             ? ""
             : std::string(snapshot_.c_string(word(easy + url_offset_), kLongestUrl));
}

// Its record has a zend_llist of its handles, after one word or two.
std::string QueryFinder::calls_of_curl_multi(const Value& handle, const Layout& layout) {
  constexpr uint64_t kItemSize = 24, kItem = 16;
  const auto word = [&](uint64_t address) { return snapshot_.word(address).value_or(0); };
  uint64_t list = record_of(handle, snapshot_, layout) + sizeof(uint64_t);
  if (std::pair(layout.major, layout.minor) < std::pair(8U, 1U)) list += sizeof(uint64_t);
  if (word(list + kItemSize) != kValueSize) return "";
  std::set<std::string> calls;
  for (uint64_t element = word(list), count = 0; element != 0 && count < kMostTransfers;
       element = word(element), ++count)
    calls.insert(profile::host_and_path(url_of_curl({snapshot_, layout, element + kItem}, layout)));
  calls.erase("");
  return fmt::format("{}{}", fmt::join(calls | std::views::take(kTransfersShown), " + "),
                     calls.size() > kTransfersShown ? " + more" : "");
}

std::string QueryFinder::read_http_call(const Stack& stack, const Layout& layout, Ask ask) {
  const Value first = Value::argument_of(snapshot_, layout, stack.calls.back(), 0);
  const std::string called =
      ask == Ask::curl_multi
          ? calls_of_curl_multi(first, layout)
          : profile::host_and_path(ask == Ask::curl     ? url_of_curl(first, layout)
                                   : ask == Ask::stream ? name_of_stream(first, snapshot_, layout)
                                                        : first.text());
  if (called.empty()) return "";
  // Only Guzzle's request tells the method.
  for (const Call& call : stack.calls | std::views::reverse | std::views::take(8)) {
    if (call.function->name != "__invoke" || !call.function->class_name.starts_with("GuzzleHttp\\Handler\\"))
      continue;
    const std::string method = Value::argument_of(snapshot_, layout, call, 0)["method"].text(16);
    if (!method.empty() && ask != Ask::curl_multi) return fmt::format("{} {}", method, called);
  }
  return "HTTP " + called;
}

std::string QueryFinder::read_query(const Stack& stack, const Layout& layout, Asker asker) {
  if (asker.ask >= Ask::url) return read_http_call(stack, layout, asker.ask);
  if (asker.ask == Ask::executed)
    return profile::without_literals(executed_statement(snapshot_, layout, stack, asker));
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
