hotprobe_library()
