ptsb_test(flow ptsb_flow ptsb_test_random)
