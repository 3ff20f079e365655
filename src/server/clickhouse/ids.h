// Ids are hashes of content, so any number of servers agree on them without asking each other. They are
// stored: never change how they are made.
#pragma once

#include <cstdint>
#include <string_view>

#include "server/store.h"

namespace hotprobe::server::clickhouse {

uint64_t id_of(std::string_view bytes);
// Never 0, which is the empty stack.
uint64_t combine_ids(uint64_t first, uint64_t second);

uint64_t high_half(const Digest& digest);
uint64_t low_half(const Digest& digest);
Digest digest_of_halves(uint64_t high, uint64_t low);

}  // namespace hotprobe::server::clickhouse
