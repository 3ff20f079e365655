// Turns the body of an upload into what a store takes.
#pragma once

#include "formats/importer.h"
#include "server/problem.h"
#include "server/store.h"

namespace hotprobe::server {

constexpr const char* kUnpackedLimit = "unpacked-size";
// Marks the series of imported numbers that have no unit, which must not be added to nanoseconds.
constexpr const char* kUnitLabel = "unit";

struct Upload {
  std::string service;
  profile::Labels labels;
  std::string_view body;
  int64_t now_s = 0;
  int64_t oldest_s = 0;
  formats::Importers importers;
};

struct Prepared {
  std::vector<Profile> profiles;  // not empty
  bool partial = false;
};

// `unpacked_bytes` bounds the memory for a .hotprobe file, and the size of any other after gunzip.
Outcome<Prepared> prepare(const Upload& upload, uint64_t unpacked_bytes);

}  // namespace hotprobe::server
