#include "server/clickhouse/node.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "base/text.h"

namespace hotprobe::server::clickhouse {
namespace {

constexpr size_t kMaxAnswerBytes = size_t{1} << 30;
constexpr size_t kMaxMessageBytes = 300;
// The parts hold only digits and line ends.
constexpr std::string_view kBoundary = "hotprobe-set";

// TIMEOUT_EXCEEDED, TOO_SLOW and MEMORY_LIMIT_EXCEEDED.
constexpr std::array kCostCodes{159, 160, 241};
// UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE: an old server takes one insert with a quorum at a time.
constexpr int kQuorumBusyCode = 286;
// TABLE_SIZE_EXCEEDS_MAX_DROP_SIZE_LIMIT.
constexpr int kTooLargeToDropCode = 359;

// Each set becomes a temporary table, which ClickHouse passes on to the other shards.
std::string form_of(const Statement& statement, net::Fields& parameters) {
  std::string form;
  for (const auto& [name, numbers] : statement.sets) {
    parameters.emplace_back(name + "_structure", "number UInt64");
    form += fmt::format("--{0}\r\nContent-Disposition: form-data; name=\"{1}\"; filename=\"{1}\"\r\n\r\n",
                        kBoundary, name);
    for (const uint64_t number : numbers) form.append(std::to_string(number)) += '\n';
    form += "\r\n";
  }
  return form + fmt::format("--{}--\r\n", kBoundary);
}

}  // namespace

Error error_of_answer(int status, std::string_view body) {
  std::string_view text = trim(body);
  Error error{.message = printable(take_until(text, '\n').substr(0, kMaxMessageBytes))};
  std::string_view rest = error.message;
  if (take_word(rest) != "Code:") return {.message = fmt::format("HTTP {}: {}", status, error.message)};
  const int code = parse_number<int>(trim(rest.substr(0, rest.find_first_of(".,")))).value_or(0);
  if (std::ranges::count(kCostCodes, code) != 0) error.error_number = E2BIG;
  if (code == kQuorumBusyCode) error.error_number = EAGAIN;
  if (code == kTooLargeToDropCode) error.error_number = EFBIG;
  return error;
}

Node::Node(net::Url url, const std::string& ca_file) : url_(std::move(url)), options_{.ca_file = ca_file} {}

Result<net::Client> Node::borrow_client() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return net::Client::create(url_, options_);
  net::Client client = std::move(idle_.back());
  idle_.pop_back();
  return client;
}

Result<std::string> Node::run(const Statement& statement, Deadline deadline) {
  // Without the wait, a failure halfway would come as text after the rows, under status 200.
  net::Fields parameters{
      {"query", statement.sql}, {"wait_end_of_query", "1"}, {"default_format", "RowBinary"}};
  std::ranges::copy(statement.settings, std::back_inserter(parameters));
  for (const auto& [since, name, value] : statement.newer_settings) {
    if (version_ >= since) parameters.emplace_back(name, value);
  }
  net::ClientRequest request{.method = "POST", .body = statement.rows, .timeout_ns = deadline.remaining_ns()};
  std::string form;
  if (!statement.sets.empty()) {
    form = form_of(statement, parameters);
    request.body = form;
    request.headers.emplace_back("Content-Type", fmt::format("multipart/form-data; boundary={}", kBoundary));
  }
  request.target = "/?" + net::encode_query(parameters);

  HP_TRY(net::Client client, borrow_client());
  std::string rows;
  bool too_large = false;
  Result<net::Response> response = client.stream(request, [&](std::string_view piece) -> Result<> {
    too_large =
        rows.size() + piece.size() > kMaxAnswerBytes || (statement.admit && !statement.admit(piece.size()));
    if (too_large) return fail("its answer is too large");
    rows += piece;
    return {};
  });
  if (too_large) return Failure(Error{.message = "ClickHouse's answer is too large", .error_number = E2BIG});
  // The number of a network error must not pass for one of ours.
  if (!response) return fail("ClickHouse at {}: {}", name(), response.error().message);
  {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(client));
  }
  if (response->ok()) return rows;
  return wrap(error_of_answer(response->status, response->body), fmt::format("ClickHouse at {}", name()));
}

Result<std::string> Node::run(std::string sql) {
  const Statement statement{.sql = std::move(sql)};
  return run(statement, statement.deadline);
}

Result<> Node::learn_version() {
  HP_TRY(const std::string answer,
         run({.sql = "SELECT version() FORMAT TabSeparated"}, Deadline::after(10 * kSecond)));
  std::string_view version = answer;
  const auto major = parse_number<uint16_t>(take_until(version, '.'));
  if (!major) return fail("{} is not the HTTP port of a ClickHouse server", name());
  version_ = 100 * *major + parse_number<uint16_t>(take_until(version, '.')).value_or(0);
  return {};
}

}  // namespace hotprobe::server::clickhouse
