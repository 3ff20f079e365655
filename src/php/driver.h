#pragma once

#include "php/detect.h"
#include "runtime/subject.h"

namespace hotprobe::php {

extern const runtime::Driver kDriver;

// For the commands that only PHP has. Null if the subject runs something else.
const Runtime* runtime_of(const runtime::Subject& subject);

}  // namespace hotprobe::php
