if(TARGET ptsb_python AND NOT PTSB_SANITIZE)
  add_test(NAME python COMMAND Python3::Interpreter -B -m unittest
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python PROPERTIES TIMEOUT 600
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()
