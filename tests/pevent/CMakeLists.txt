ptsb_test(pevent ptsb_pevent)
