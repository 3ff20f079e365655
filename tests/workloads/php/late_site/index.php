<?php
// A front controller that waits before it loads the first file that mentions $_SERVER, as frameworks do.

usleep(1000 * (int) ($_GET['ms'] ?? 0));
require __DIR__ . '/router.inc';
