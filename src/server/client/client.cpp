#include "server/client/client.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"

namespace hotprobe::server {
namespace {

using nlohmann::json;

// The server's answers are flat and short. Another server's must not exhaust our stack.
json parse_answer(const std::string& body) {
  return body.size() > 8192 ? json() : json::parse(body, nullptr, false);
}

Error error_of(const net::Url& url, const net::Response& response) {
  const json answer = parse_answer(response.body);
  const bool explained = answer.contains("error") && answer["error"].is_string();
  Error error{fmt::format(
      "{} answered {}: {}", url.text(), response.status,
      explained ? answer["error"].get<std::string>() : std::string(trim(response.body).substr(0, 200)))};
  if (response.status == 401) error.fix = "put the server's token into HOTPROBE_TOKEN, or use --token-file";
  return error;
}

Error unanswered(const net::Url& url, const Error& cause) {
  Error error = cause.message.contains(url.address.host) ? cause : wrap(cause, url.text()).error();
  if (error.error_number == ECONNREFUSED) error.fix = "check the URL, and that `hotprobe server` runs there";
  if (error.error_number == ECONNRESET && !url.tls) error.fix = "if the server uses TLS, write https://";
  return error;
}

UploadOutcome::Kind kind_of(int status) {
  if (status >= 200 && status < 300) return UploadOutcome::Kind::stored;
  if (status == 408 || status == 429 || status >= 500) return UploadOutcome::Kind::later;
  if (status < 400 || status == 401 || status == 403 || status == 404) return UploadOutcome::Kind::denied;
  return UploadOutcome::Kind::refused;
}

}  // namespace

UploadOutcome classify_upload(const net::Response& response) {
  return {.kind = kind_of(response.status),
          .status = response.status,
          .retry_after_ns = response.retry_after_ns()};
}

Result<std::string> load_token(const std::string& file) {
  std::string text = environment_variable("HOTPROBE_TOKEN");
  if (!file.empty()) {
    HP_TRY(text, read_file(file, 64 << 10));
  }
  return parse_token(text, file.empty() ? "HOTPROBE_TOKEN" : file, !file.empty());
}

Result<std::string> parse_token(std::string_view text, std::string_view source, bool required) {
  text = trim(without_byte_order_mark(text));
  if (text.empty() && required) return fail("{} holds no token", source);
  if (text.size() > 4096 || std::ranges::any_of(text, [](uint8_t c) { return c < ' ' || c >= 0x7F; }))
    return fail("the token in {} must be one line of at most 4,096 ASCII characters", source);
  return std::string(text);
}

Result<Client> Client::create(std::string_view url, net::ClientOptions options) {
  const Result<net::Url> parsed = net::parse_url(url);
  if (!parsed) return fail_usage("{}, such as http://localhost:7070", parsed.error().message);
  options.may_use_proxy = true;
  HP_TRY(net::Client http, net::Client::create(*parsed, std::move(options)));
  return Client(std::move(http));
}

UploadOutcome Client::post(net::ClientRequest request, std::string& answer) {
  request.method = "POST";
  Result<net::Response> response = http_.send(request);
  if (!response) return {.error = unanswered(url(), response.error())};
  UploadOutcome outcome = classify_upload(*response);
  if (!response->ok()) outcome.error = error_of(url(), *response);
  answer = std::move(response->body);
  return outcome;
}

UploadOutcome Client::upload(std::string_view service, const profile::Labels& labels, std::string_view file,
                             int64_t timeout_ns) {
  net::Fields parameters{{"service", std::string(service)}};
  for (const auto& [name, value] : labels)
    parameters.emplace_back("label", fmt::format("{}={}", name, value));
  std::string body;
  UploadOutcome outcome = post({.target = "/api/v1/recordings?" + net::encode_query(parameters),
                                .headers = {{"Content-Type", "application/octet-stream"}},
                                .body = file,
                                .timeout_ns = timeout_ns},
                               body);
  if (outcome.kind != UploadOutcome::Kind::stored) return outcome;

  // A proxy's page with the status 200 has stored nothing.
  const json answer = parse_answer(body);
  const auto has_count = [&](const char* key) {
    return answer.contains(key) && answer[key].is_number_unsigned();
  };
  if (!has_count("profiles") || !has_count("duplicates")) {
    return {UploadOutcome::Kind::denied, outcome.status,
            Error{fmt::format("{} does not answer like a hotprobe server", url().text())}};
  }
  outcome.profiles = answer["profiles"].get<uint64_t>();
  outcome.duplicates = answer["duplicates"].get<uint64_t>();
  return outcome;
}

UploadOutcome Client::try_access() {
  std::string body;
  UploadOutcome outcome = post({.target = "/api/v1/session", .timeout_ns = 10 * kSecond}, body);
  if (outcome.kind != UploadOutcome::Kind::stored) return outcome;
  const json answer = parse_answer(body);
  if (answer.contains("write") && answer["write"] == true) return outcome;
  return {UploadOutcome::Kind::denied, outcome.status,
          Error{fmt::format("{} takes no uploads with this token", url().text())}};
}

Result<net::Response> Client::get(std::string_view path, const net::Fields& parameters) {
  Result<net::Response> response = http_.send(
      {.target = fmt::format("{}?{}", path, net::encode_query(parameters)), .timeout_ns = 120 * kSecond});
  if (!response) return Failure(unanswered(url(), response.error()));
  if (!response->ok()) return Failure(error_of(url(), *response));
  return response;
}

}  // namespace hotprobe::server
