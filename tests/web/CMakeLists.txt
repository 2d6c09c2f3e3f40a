set(programs SYNOD_PROGRAMS=$<TARGET_FILE_DIR:synod-overseer>)
foreach(name http overseer_api overseer_faults registry_api registry_faults)
  synod_add_python_test(Web.${name} ${name}_test.py ${programs})
endforeach()

if(NOT SYNOD_SANITIZE STREQUAL thread)
  synod_add_test(web_test SOURCES machines_test.cc LIBRARIES samples_overseer samples_registry)
endif()
