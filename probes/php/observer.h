// Sees calls through the observer API, which JIT-compiled code honours. Needs PHP 8.2, the first that can add
// and remove handlers while a request runs.
#pragma once

namespace hotprobe::extension::observer {

// During module start-up only.
void install();

// After a change of monitor::active in mid-request: PHP asks once a request which handlers a function has.
void update();

}  // namespace hotprobe::extension::observer
