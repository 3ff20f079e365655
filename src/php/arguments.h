#pragma once

#include <string>
#include <vector>

#include "base/known_secrets.h"
#include "php/stack_reader.h"

namespace hotprobe::php {

// Adds the secrets among the arguments of a stack, and among the entries of those that are arrays.
void find_secrets(Snapshot& snapshot, const Layout& layout, std::span<const Call> calls,
                  KnownSecrets& secrets);

// Each as short text: 42, "abc", array(3), Shop\Order. A parameter whose name or attribute says secret is
// hidden, and the known secrets are masked in the others.
std::vector<std::string> read_arguments(Snapshot& snapshot, const Layout& layout, const Call& call,
                                        const KnownSecrets& secrets = {});

}  // namespace hotprobe::php
