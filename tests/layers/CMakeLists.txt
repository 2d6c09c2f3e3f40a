add_test(NAME Layers.AreKept
         COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/layers.py ${PROJECT_SOURCE_DIR})
add_test(NAME Layers.PlantedViolationsAreFound
         COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.py)
set_tests_properties(Layers.AreKept Layers.PlantedViolationsAreFound PROPERTIES TIMEOUT 60)
