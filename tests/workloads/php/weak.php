<?php

// An object that a weak reference reaches in fewer steps than its holder does.

$all = [[(object) ['text' => str_repeat('x', 8 << 20)]]];
$weak = WeakReference::create($all[0][0]);
echo "ready\n";
fgets(STDIN);
