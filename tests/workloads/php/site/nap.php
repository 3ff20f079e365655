<?php

usleep(10_000);
