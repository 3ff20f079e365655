<?php

eval('$last();');
