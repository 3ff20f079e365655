#include "php/trace/decoder.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "profile/endpoint_path.h"
#include "profile/statement.h"
#include "wire/php_secrets.h"
#include "wire/php_trace.h"

namespace hotprobe::php::trace {

namespace protocol = wire::php;

namespace {

constexpr int64_t kLatestNs = int64_t{1} << 62;  // in the year 2116; leaves room to add and subtract
constexpr uint64_t kMaxDropsAtOnce = uint64_t{1} << 40;

std::string_view read_text(ByteReader& reader) {
  return reader.bytes(reader.read<uint16_t>());
}

profile::Outcome outcome_of(uint8_t detail) {
  switch (static_cast<protocol::Outcome>(detail)) {
    case protocol::Outcome::returned:
      return profile::Outcome::returned;
    case protocol::Outcome::threw:
      return profile::Outcome::threw;
    case protocol::Outcome::yielded:
      return profile::Outcome::yielded;
    case protocol::Outcome::suspended:
      return profile::Outcome::suspended;
    case protocol::Outcome::exited:
      return profile::Outcome::exited;
    case protocol::Outcome::unseen:
      break;
  }
  return profile::Outcome::unfinished;
}

}  // namespace

std::optional<size_t> size_of_whole_records(std::string_view bytes, size_t start_limit) {
  size_t offset = 0;
  while (offset < start_limit && bytes.size() - offset >= sizeof(protocol::Record)) {
    const size_t size = ByteReader(bytes.substr(offset)).read<protocol::Record>().bytes;
    if (size == 0 || size % 8 != 0 || size > protocol::kMaxRecordBytes) return std::nullopt;
    if (size > bytes.size() - offset) break;
    offset += size;
  }
  return offset;
}

Decoder::Decoder(profile::Lane lane, uint64_t session, uint64_t dropped_before, profile::CallNames& names,
                 profile::CallSink& sink, KnownSecrets& secrets)
    : lane_(std::move(lane)),
      session_(session),
      dropped_(dropped_before),
      names_(names),
      sink_(sink),
      secret_filter_(secrets) {}

bool Decoder::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t size = size_of_whole_records(bytes, 1).value_or(0);
    if (size == 0 || !decode(bytes.substr(0, size))) return false;
    bytes.remove_prefix(size);
  }
  return true;
}

bool Decoder::decode(std::string_view record) {
  ByteReader reader(record);
  const protocol::Type type = ByteReader(record).read<protocol::Record>().type;
  if (!request_ && type != protocol::Type::request_begin) return true;
  switch (type) {
    case protocol::Type::enter:
      enter(reader);
      break;
    case protocol::Type::exit:
      exit(reader);
      break;
    case protocol::Type::function:
      define_function(reader);
      break;
    case protocol::Type::parameters:
      define_parameters(reader);
      break;
    case protocol::Type::named_value:
      take_named_value(reader);
      break;
    case protocol::Type::asked:
      is_asked_prepared_ = reader.read<protocol::Record>().detail != 0;
      asked_ = read_text(reader);
      break;
    case protocol::Type::file:
      define_file(reader);
      break;
    case protocol::Type::request_begin:
      begin_request(reader);
      break;
    case protocol::Type::gap:
      count_drops(reader.read<protocol::Gap>().dropped_calls);
      break;
    case protocol::Type::request_end: {
      const auto end = reader.read<protocol::RequestEnd>();
      const bool finished = end.record.detail == 0;
      end_request({advance(end.time_ns), finished && !request_->path.empty() ? end.status : 0, finished});
      break;
    }
    default:
      return false;
  }
  return reader.ok();
}

void Decoder::begin_request(ByteReader& reader) {
  end_request({.end_ns = time_ns_, .finished = false});
  const auto begin = reader.read<protocol::RequestBegin>();
  profile::Request request{.already_running = begin.record.detail != 0};
  for (std::string* text : {&request.method, &request.path, &request.script})
    *text = valid_utf8(read_text(reader));
  if (!reader.ok() || begin.session != session_) return;
  // Taken once, so that setting the system's clock does not bend the times.
  if (first_start_ns_ == 0) {
    clock_offset_ = static_cast<uint64_t>(begin.real_time_ns) - static_cast<uint64_t>(begin.time_ns);
    first_start_ns_ = std::max<int64_t>(1, advance(begin.time_ns));
    functions_.resize(protocol::kFunctionSlots);
    files_.resize(protocol::kFileSlots);
  }
  request.start_ns = advance(begin.time_ns);
  request_ = std::move(request);
  sink_.begin_request(lane_, *request_);
}

void Decoder::end_request(profile::RequestEnd end, bool saw_all_calls) {
  while (!stack_.empty()) {
    const OpenCall& open = stack_.back();
    // Only the extension knows the time in callees that it did not show.
    const int64_t self_ns = saw_all_calls ? end.end_ns - open.call.start_ns - open.callees_ns : 0;
    pop({end.end_ns, self_ns, profile::Outcome::unfinished});
  }
  if (request_) sink_.end_request(lane_, *request_, end);
  request_.reset();
}

void Decoder::define_function(ByteReader& reader) {
  const uint32_t slot = reader.read<protocol::Definition>().slot;
  names::Code code;
  for (std::string_view* text : {&code.class_name, &code.function, &code.file}) *text = read_text(reader);
  if (!reader.ok() || slot >= functions_.size()) return reader.invalidate();
  functions_[slot] = {&names_.callee(namer_.frame_of(code))};
  if (code.file.empty()) functions_[slot].asker = protocol::asker_of(code.class_name, code.function);
}

void Decoder::define_parameters(ByteReader& reader) {
  const uint32_t slot = reader.read<protocol::Definition>().slot;
  if (slot >= functions_.size() || functions_[slot].callee == nullptr) return reader.invalidate();
  Function& function = functions_[slot];
  const profile::Frame& frame = function.callee->frame;
  for (size_t index = 0; index < function.secret_arguments.size(); ++index) {
    function.secret_arguments[index] =
        names::evidence_of_parameter(frame.class_name, frame.function, index, read_text(reader));
  }
  function.secret_result = names::evidence_of_result(frame.function);
}

void Decoder::take_named_value(ByteReader& reader) {
  const auto secrecy = static_cast<protocol::Secrecy>(reader.read<protocol::Record>().detail);
  Evidence evidence = names::evidence_of_name(read_text(reader));
  if (secrecy == protocol::Secrecy::certain) evidence = Evidence::strong;
  if (secrecy == protocol::Secrecy::likely) evidence = Evidence::weak;
  // The padding behind the value may hold anything.
  secret_filter_.add_first(reader.rest(), evidence);
}

void Decoder::define_file(ByteReader& reader) {
  const uint32_t slot = reader.read<protocol::Definition>().slot;
  const std::string_view path = read_text(reader);
  if (!reader.ok() || slot >= files_.size()) return reader.invalidate();
  files_[slot] = names_.file(path);
}

std::string_view Decoder::take_query(const Function& function) {
  using protocol::Ask;
  const Ask ask = std::exchange(is_asked_prepared_, false) ? Ask::prepared : function.asker.ask;
  if (ask == Ask::redis) return names_.text("Redis " + to_lower(function.callee->frame.function));
  if (ask == Ask::executed && function.asker.runs)
    return names_.text(
        secret_filter_.mask(profile::without_literals("EXECUTE " + valid_utf8(std::exchange(asked_, "")))));
  if (asked_.empty()) return "";
  const std::string asked = valid_utf8(std::exchange(asked_, ""));
  if (ask == Ask::statement || ask == Ask::prepared)
    return names_.text(secret_filter_.mask(profile::without_literals(asked)));
  const std::string called = profile::host_and_path(asked);
  return called.empty() ? "" : names_.text("HTTP " + secret_filter_.mask(called));
}

bool Decoder::may_await_lock() const {
  return !stack_.empty() && !stack_.back().lock.empty() && stack_.back().call.held_by.empty();
}

void Decoder::set_lock_holder(std::string_view holder) {
  stack_.back().call.held_by = names_.text(holder);
}

std::string Decoder::describe() const {
  const bool is_web = request_ && !request_->path.empty();
  return fmt::format(
      "{}pid {}",
      is_web ? fmt::format("{} {} in ", request_->method, profile::fold_path(request_->path)) : "",
      lane_.process.pid);
}

void Decoder::enter(ByteReader& reader) {
  const auto record = reader.read<protocol::Enter>();
  const std::string_view values = reader.bytes(record.value_bytes);
  if (!reader.ok() || record.function >= functions_.size() || functions_[record.function].callee == nullptr ||
      stack_.size() >= protocol::kMaxDepth || record.depth >= protocol::kMaxDepth) {
    return reader.invalidate();
  }
  const Function& function = functions_[record.function];
  names::CallSecrets secrets = secret_filter_.begin_call();
  const std::string_view arguments = secret_filter_.arguments(values, function.secret_arguments, secrets);
  stack_.push_back({{.callee = function.callee,
                     .site_file = record.caller_file < files_.size() ? files_[record.caller_file] : "",
                     .site_line = record.caller_line,
                     .depth = record.depth,
                     .start_ns = advance(record.time_ns),
                     .resumed = record.record.detail != 0,
                     .query = take_query(function)},
                    std::move(secrets),
                    function.secret_result,
                    0,
                    protocol::name_of_lock(function.asker.ask)});
  sink_.enter(lane_, stack_.back().call, {arguments, render_values});
}

void Decoder::exit(ByteReader& reader) {
  const auto record = reader.read<protocol::Exit>();
  const std::string_view values = reader.bytes(record.value_bytes);
  if (!reader.ok() || stack_.empty()) return reader.invalidate();
  OpenCall& open = stack_.back();
  const std::string_view result = secret_filter_.result(values, open.secret_result, open.secrets);
  pop({advance(record.time_ns), record.self_ns, outcome_of(record.record.detail), {result, render_values}});
}

void Decoder::pop(profile::CallEnd end) {
  const profile::Call call = stack_.back().call;
  stack_.pop_back();
  const int64_t total_ns = end.end_ns - call.start_ns;
  if (!stack_.empty()) stack_.back().callees_ns += total_ns;
  end.self_ns = std::clamp<int64_t>(end.self_ns, 0, total_ns);
  sink_.leave(lane_, call, end);
}

void Decoder::count_drops(uint64_t dropped_calls) {
  if (dropped_calls <= dropped_) return;
  sink_.drop(lane_, time_ns_, std::min(dropped_calls - dropped_, kMaxDropsAtOnce));
  dropped_ = dropped_calls;
  has_gaps_ = true;
}

int64_t Decoder::advance(int64_t monotonic_ns) {
  const auto time_ns = static_cast<int64_t>(static_cast<uint64_t>(monotonic_ns) + clock_offset_);
  return time_ns_ = std::clamp(time_ns, time_ns_, kLatestNs);
}

void Decoder::reach(int64_t time_ns) {
  if (request_) sink_.reach(lane_, time_ns);
}

void Decoder::finish(const End& end) {
  count_drops(end.dropped_calls);
  end_request({.end_ns = std::max(end.open_until_ns, time_ns_), .finished = false},
              end.saw_all_calls && !has_gaps_);
  sink_.close(lane_);
}

}  // namespace hotprobe::php::trace
