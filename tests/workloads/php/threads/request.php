<?php

function handle_request(): void
{
    usleep(5_000);
}

handle_request();
