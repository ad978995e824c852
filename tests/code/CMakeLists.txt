ptsb_test(code ptsb_report ptsb_pack ptsb_synth)
add_dependencies(test_code ptsb)
