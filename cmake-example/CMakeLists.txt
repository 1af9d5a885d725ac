cmake_minimum_required(VERSION 3.19)
project(heat C)
include(cmake/Gprof.cmake)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
add_compile_options(-Wall -Wextra -Werror)

add_subdirectory(heat)
add_executable(app main.c)
target_link_libraries(app PRIVATE heat)
gprof_add_profile_target(app)
