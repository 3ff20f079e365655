#include "session/protocol.h"

#include "base/bytes.h"
#include "base/text.h"
#include "profile/chunk_body.h"
#include "profile/validate.h"

namespace hotprobe::session {
namespace {

bool are_plausible(profile::Rates rates) {
  const auto is_within = [](double hz, double most_hz) { return hz == 0 || (hz >= 0.1 && hz <= most_hz); };
  return is_within(rates.cpu_hz, 10'000) && is_within(rates.wall_hz, 1000);
}

}  // namespace

Result<std::string> encode_batch(const Batch& batch) {
  HP_TRY(const std::string body, profile::encode_body(batch.chunk));
  return std::string(bytes_of(batch.header)) + body;
}

Result<Batch> decode_batch(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto header = reader.read<Batch::Header>();
  if (!reader.ok() || !are_plausible(header.rates)) return fail("its header is malformed");
  HP_TRY(profile::Recording chunk, profile::decode_body(reader.rest()));
  HP_CHECK(profile::Validator().check(chunk));
  return Batch{header, std::move(chunk)};
}

std::string encode_refusal(const Error& error) {
  return static_cast<char>(error.kind) + error.message + '\0' + error.fix;
}

Error decode_refusal(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto kind = reader.read<ErrorKind>();
  return {.message = valid_utf8(reader.c_string()), .fix = valid_utf8(reader.rest()), .kind = kind};
}

std::optional<profile::Rates> decode_rates(std::string_view bytes) {
  const auto rates = ByteReader(bytes).read<profile::Rates>();
  return bytes.size() == sizeof rates && are_plausible(rates) ? std::optional(rates) : std::nullopt;
}

std::optional<Request> decode_request(std::string_view bytes) {
  const auto request = ByteReader(bytes).read<Request>();
  const bool is_valid = bytes.size() == sizeof request && request.protocol == kProtocol;
  return is_valid && are_plausible(request.rates) ? std::optional(request) : std::nullopt;
}

}  // namespace hotprobe::session
