# The recordings that tests/e2e/test_report_page.py shows in a browser.
if(GTest_FOUND)
  add_executable(scripted_recordings EXCLUDE_FROM_ALL scripted_recordings.cpp)
  set_target_properties(scripted_recordings PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tools)
  target_include_directories(scripted_recordings PRIVATE ../unit)
  target_link_libraries(scripted_recordings PRIVATE profile GTest::gtest)
endif()
