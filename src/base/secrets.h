// Keeps passwords and tokens out of what is shown, saved and uploaded.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace hotprobe {

constexpr std::string_view kMasked = "***";

// For the name of an option, key, variable or parameter: "--db-password", "Jwt:SigningKey", "$apiToken".
bool names_a_secret(std::string_view name);

// Masks the password of each URL, and the value of each NAME=VALUE or "NAME": "VALUE" that names a secret, as
// in a connection string, a query string or JSON.
std::string mask_secrets(std::string_view text);

// Joins the words. Beyond mask_secrets(), it masks the word after an option that names a secret.
std::string mask_command(std::span<const std::string> words);
// The same for words that a runtime has already joined. Masking twice changes nothing.
std::string mask_command(std::string_view line);

}  // namespace hotprobe
