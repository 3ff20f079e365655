<?php

// Waits on a socket with a short time-out, which the kernel does not restart after a stop, until a line of input.

socket_create_pair(AF_UNIX, SOCK_STREAM, 0, $pair);
socket_set_option($pair[0], SOL_SOCKET, SO_RCVTIMEO, ['sec' => 0, 'usec' => 3000]);
$held = str_repeat('x', 50 << 20);
stream_set_blocking(STDIN, false);
echo "ready\n";
for ($interrupted = 0; !fgets(STDIN);) {
    @socket_recv($pair[0], $bytes, 10, 0);
    $interrupted += socket_last_error($pair[0]) === SOCKET_EINTR ? 1 : 0;
}
echo "$interrupted interrupted\n";
