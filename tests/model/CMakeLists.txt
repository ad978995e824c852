ptsb_test(model ptsb_model)
