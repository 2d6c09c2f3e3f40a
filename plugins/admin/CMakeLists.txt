find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(synod_microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)

# The page's files become the constants of page_text.h.
function(synod_read_page variable)
  set(whole "")
  foreach(name ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
    file(READ page/${name} text)
    string(APPEND whole "${text}")
  endforeach()
  set(${variable} "${whole}" PARENT_SCOPE)
endfunction()
synod_read_page(page_html page.html)
synod_read_page(page_css page.css)
synod_read_page(page_js dom.js load.js verdict.js nodes.js cluster.js map.js views.js main.js)
configure_file(page_text.h.in page_text.h @ONLY)

synod_add_plugin(admin synod::prometheus
                 changes.cc checkpoint_sweep.cc cluster_diagnosis.cc cluster_map.cc
                 cluster_reports.cc cluster_watch.cc controls.cc diagnosis.cc fields.cc
                 group_health.cc guard.cc http_server.cc jobs.cc json.cc listener.cc locate.cc
                 outage.cc page.cc rate_meter.cc reports.cc request_loop.cc router.cc server.cc
                 stall_watch.cc)
target_include_directories(synod_admin PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(synod_admin PRIVATE PkgConfig::synod_microhttpd OpenSSL::Crypto
                      Threads::Threads $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_target_properties(synod_admin PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
