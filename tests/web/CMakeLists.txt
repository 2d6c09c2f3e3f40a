set(programs SYNOD_PROGRAMS=$<TARGET_FILE_DIR:synod-overseer>)
set(suites access http overseer_api registry_api registry_faults registry_growth restore)
if(NOT SYNOD_SANITIZE)
  list(APPEND suites overseer_faults)  # Its megabytes of JSON take minutes in such a build.
endif()
foreach(name ${suites})
  synod_add_python_test(Web.${name} ${name}_test.py ${programs})
endforeach()

if(NOT SYNOD_SANITIZE STREQUAL thread)
  synod_add_test(web_test SOURCES machines_test.cc LIBRARIES samples_overseer samples_registry)
endif()
