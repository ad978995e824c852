ptsb_test(plugin ptsb::ipt-sb ptsb::pevent Threads::Threads)
