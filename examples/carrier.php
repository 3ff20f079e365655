<?php

// The service that both shops ask for shipping rates. With ?busy it is slow.

usleep(isset($_GET['busy']) ? 400000 : 2000);
echo "4.90\n";
