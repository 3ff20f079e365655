// sapi_globals begins with server_context. What that points at is in no installed header, so it is recognised
// by its content.
#include "php/server_request.h"

#include <algorithm>

#include "base/text.h"

namespace hotprobe::php {
namespace {

// struct _fcgi_request and fcgi_hash_bucket of main/fastcgi.c
constexpr uint64_t kKeep = 16, kOutPosition = 48, kOutBuffer = 56, kVariables = 8296;
constexpr uint64_t kVariableSlots = 128;
constexpr uint64_t kNameLength = 4, kName = 8, kValueLength = 16, kValue = 24, kNextVariable = 32,
                   kVariableSize = 40;
constexpr int kLongestChain = 32;
// php_struct of sapi/apache2handler, and request_rec of Apache's httpd.h
constexpr uint64_t kApacheRequest = 8, kRequestLine = 48;

// FCGI_HASH_FUNC
constexpr uint32_t fastcgi_hash(std::string_view name) {
  return (name[3] << 2) + (name[name.size() - 2] << 4) + (name.back() << 2) + name.size();
}

// Empty unless it is a FastCGI request, which points into its own output buffer.
std::string_view fastcgi_head(Snapshot& snapshot, uint64_t context) {
  const std::string_view head = snapshot.bytes(context, kOutBuffer);
  if (head.empty()) return {};
  const uint64_t position = field(head, kOutPosition) - context;
  return position >= kOutBuffer && position < kVariables ? head : std::string_view();
}

std::optional<std::string_view> fastcgi_uri(Snapshot& snapshot, uint64_t context, size_t limit) {
  constexpr std::string_view kWanted = "REQUEST_URI";
  constexpr uint64_t kSlot = kVariables + fastcgi_hash(kWanted) % kVariableSlots * sizeof(uint64_t);
  uint64_t address = snapshot.word(context + kSlot).value_or(0);
  for (int steps = 0; steps < kLongestChain; ++steps) {
    const std::string_view variable = snapshot.bytes(address, kVariableSize);
    if (variable.empty()) break;
    if (field<uint32_t>(variable, kNameLength) == kWanted.size() &&
        snapshot.bytes(field(variable, kName), kWanted.size()) == kWanted) {
      if (field<uint32_t>(variable, kValueLength) == 0) break;
      return snapshot.c_string(field(variable, kValue), limit);
    }
    address = field(variable, kNextVariable);
  }
  return std::nullopt;
}

// From "GET /cart?id=7 HTTP/1.1".
std::optional<std::string_view> apache_uri(Snapshot& snapshot, uint64_t context, size_t limit) {
  const uint64_t request = snapshot.word(context + kApacheRequest).value_or(0);
  std::string_view line = snapshot.c_string(snapshot.word(request + kRequestLine).value_or(0), limit);
  const std::string_view method = take_until(line, ' ');
  const auto is_capital = [](char c) { return (c >= 'A' && c <= 'Z') || c == '-'; };
  if (method.empty() || line.empty() || !std::ranges::all_of(method, is_capital)) return std::nullopt;
  return take_until(line, ' ');
}

}  // namespace

std::optional<std::string_view> read_asked_uri(Snapshot& snapshot, const Globals& globals, size_t limit) {
  const uint64_t context = snapshot.word(globals.sapi).value_or(0);
  return fastcgi_head(snapshot, context).empty() ? apache_uri(snapshot, context, limit)
                                                 : fastcgi_uri(snapshot, context, limit);
}

std::optional<std::string_view> read_latest_uri(Snapshot& snapshot, const Globals& globals, uint64_t& context,
                                                size_t limit) {
  // fcgi_hash and fcgi_data_seg. Names and values follow each other there, each with a zero behind it.
  constexpr uint64_t kSegment = kVariables + (kVariableSlots + 2) * sizeof(uint64_t), kText = 24,
                     kTextBytes = 4096;
  constexpr std::string_view kWanted{"\0REQUEST_URI\0", 13};
  if (context == 0) context = snapshot.word(globals.sapi).value_or(0);
  if (context == 0) return std::nullopt;
  if (const auto uri = fastcgi_uri(snapshot, context, limit)) return uri;
  // The byte before the text is the highest of a pointer, and so a zero too.
  std::string_view text =
      snapshot.bytes(snapshot.word(context + kSegment).value_or(0) + kText - 1, kTextBytes);
  const size_t at = text.find(kWanted);
  if (at == npos) return std::nullopt;
  text = text.substr(at + kWanted.size(), limit);
  return take_until(text, '\0');
}

bool keeps_connection(Snapshot& snapshot, const Globals& globals) {
  const std::string_view head = fastcgi_head(snapshot, snapshot.word(globals.sapi).value_or(0));
  return !head.empty() && field<int32_t>(head, kKeep) != 0;
}

}  // namespace hotprobe::php
