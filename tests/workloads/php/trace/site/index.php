<?php
// A wrong result becomes a status that the load generator counts.

if (!function_exists('square')) {
    require __DIR__ . '/library.php';
}
$sum = sum_of_squares(100);
if ($sum !== 338350) {
    http_response_code(500);
}
usleep(1000);
echo $sum;
