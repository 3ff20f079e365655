<?php

// At a line of its input it takes 40 MB. At the next it takes 30 more.

echo "ready\n";
fgets(STDIN);
$first = str_repeat('x', 40 << 20);
fgets(STDIN);
$second = str_repeat('y', 30 << 20);
