# Builds C and C++ for gprof when PROFILE=1. Profiling needs CMake 3.19.
#
#   include(cmake/Gprof.cmake)              # after project()
#   gprof_add_profile_target(app --fast)    # optional: `cmake --build build --target profile`
#
# Settings, with -D or in the environment of the configure step:
#
#   PROFILE=1               -pg, debug information, frame pointers, and gprof_runtime.c
#   PROFILE_NO_INLINE=1     keep every function a real call, at any -O level
#   PROFILE_KEEP_TAIL_CALLS=1
#                           let tail calls become jumps, as without profiling
#   PROFILE_OPT_LEVEL=N     override the project's -O level
#   PROFILE_CLEAN_EXIT=0    write no profile on SIGINT, SIGTERM or a crash
#
# From cargo-gprof, under the MIT licence.

function(_gprof_setting name result)
  set(value "${${name}}")
  if(value STREQUAL "")
    set(value "$ENV{${name}}")
  endif()
  string(STRIP "${value}" value)
  set(${result} "${value}" PARENT_SCOPE)
endfunction()

function(_gprof_switch name default result)
  _gprof_setting(${name} value)
  string(TOLOWER "${value}" value)
  if(value STREQUAL "")
    set(${result} ${default} PARENT_SCOPE)
  elseif(value MATCHES "^(1|true|yes|on)$")
    set(${result} TRUE PARENT_SCOPE)
  else()
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Adds the target `profile`, which runs `program` with the other arguments and prints its profile.
function(gprof_add_profile_target program)
  if(TARGET gprof_flags)
    string(CONCAT script
      [[command -v cargo-gprof >/dev/null && exec cargo-gprof exec -- "$@" || ]]
      [[(unset GMON_OUT_PREFIX && rm -f gmon.out && "$@" && gprof -b "$1" gmon.out)]])
  else()
    set(script "echo 'this build is not profiled: configure it with -DPROFILE=1' >&2 && false")
  endif()
  add_custom_target(profile
    COMMAND sh -c "${script}" sh $<TARGET_FILE:${program}> ${ARGN}
    COMMENT "Profiling ${program}" USES_TERMINAL VERBATIM)
  add_dependencies(profile ${program})
endfunction()

_gprof_switch(PROFILE FALSE _gprof_enabled)
if(NOT _gprof_enabled OR TARGET gprof_flags)
  return()
endif()
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(WARNING "${CMAKE_SYSTEM_NAME} has no -pg, so this build is not profiled")
  return()
endif()
if(CMAKE_VERSION VERSION_LESS 3.19)
  message(FATAL_ERROR "PROFILE=1 needs CMake 3.19 or later")
endif()
cmake_policy(VERSION 3.19)

function(_gprof_define_flags)
  set(COMPILE_FLAGS "-pg -g -fno-omit-frame-pointer -fno-optimize-sibling-calls")
  # Or one function gets the calls of all with its body, and calls that return early go uncounted.
  set(GCC_COMPILE_FLAGS "-fno-ipa-icf -fno-partial-inlining")
  set(X86_64_COMPILE_FLAGS "-mfentry")
  set(NO_INLINE_FLAGS "-fno-inline")
  set(GCC_LINK_FLAGS "-fprofile") # With -flto, the link makes the code.
  set(RUNTIME_FLAGS "-O2 -fno-lto -fno-sanitize=all -w")

  _gprof_switch(PROFILE_KEEP_TAIL_CALLS FALSE keep_tail_calls)
  if(keep_tail_calls)
    string(REPLACE " -fno-optimize-sibling-calls" "" COMPILE_FLAGS "${COMPILE_FLAGS}")
  endif()
  _gprof_setting(PROFILE_OPT_LEVEL level)
  if(level MATCHES "^[0123szg]$")
    string(APPEND COMPILE_FLAGS " -O${level}")
  elseif(NOT level STREQUAL "")
    message(FATAL_ERROR "PROFILE_OPT_LEVEL is \"${level}\"; set it to one of 0, 1, 2, 3, s, z, g")
  endif()
  _gprof_switch(PROFILE_NO_INLINE FALSE no_inline)
  if(no_inline)
    string(APPEND COMPILE_FLAGS " ${NO_INLINE_FLAGS}")
  endif()
  set(is_gcc "$<OR:$<COMPILE_LANG_AND_ID:C,GNU>,$<COMPILE_LANG_AND_ID:CXX,GNU>>")
  set(gcc_flags "$<${is_gcc}:SHELL:${GCC_COMPILE_FLAGS}>")

  # Options from the last linked target come after all others. SHELL: keeps CMake from dropping
  # one of ours as a repeat of the project's.
  add_library(gprof_flags INTERFACE IMPORTED GLOBAL)
  set_target_properties(gprof_flags PROPERTIES
    INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:C,CXX>:SHELL:${COMPILE_FLAGS}>;${gcc_flags}"
    _compile_flags "${COMPILE_FLAGS}"
    _x86_64_flags "${X86_64_COMPILE_FLAGS}"
    _gcc_link_flags "${GCC_LINK_FLAGS}"
    _runtime_flags "${RUNTIME_FLAGS}")
endfunction()

function(_gprof_instrument_directory directory)
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(type TARGET ${target} PROPERTY TYPE)
    if(type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE|OBJECT)_LIBRARY)$")
      _gprof_warn_of_inlining(${target} "${directory}")
      set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES gprof_flags)
      _gprof_overrule_source_flags(${target} "${directory}")
      _gprof_add_machine_flags(${target} "${directory}")
    endif()
    if(type MATCHES "^(EXECUTABLE|(SHARED|MODULE)_LIBRARY)$")
      _gprof_link(${target} "${directory}")
    endif()
  endforeach()
  get_property(subdirectories DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(subdirectory IN LISTS subdirectories)
    _gprof_instrument_directory("${subdirectory}")
  endforeach()
endfunction()

# The compiler is asked, since CMAKE_SYSTEM_PROCESSOR is the host's unless a toolchain file sets it.
function(_gprof_check_machine)
  include(CheckSourceCompiles)
  set(CMAKE_REQUIRED_QUIET TRUE)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  foreach(language C CXX)
    if(CMAKE_${language}_COMPILER_LOADED)
      check_source_compiles(${language} "int fits[__x86_64__ && __LP64__];" _gprof_is_x86_64)
    endif()
  endforeach()
endfunction()

function(_gprof_add_machine_flags target directory)
  get_property(flags TARGET ${target} PROPERTY COMPILE_FLAGS)
  get_property(options TARGET ${target} PROPERTY COMPILE_OPTIONS)
  get_directory_property(c_flags DIRECTORY "${directory}" DEFINITION CMAKE_C_FLAGS)
  get_directory_property(cxx_flags DIRECTORY "${directory}" DEFINITION CMAKE_CXX_FLAGS)
  get_property(ours TARGET gprof_flags PROPERTY _x86_64_flags)
  if(_gprof_is_x86_64 AND NOT "${flags};${options};${c_flags};${cxx_flags}" MATCHES "-mx?32|-target")
    set_property(TARGET ${target} APPEND PROPERTY COMPILE_OPTIONS
      "$<$<COMPILE_LANGUAGE:C,CXX>:${ours}>")
  endif()
endfunction()

# A source file's own flags come after its target's.
function(_gprof_overrule_source_flags target directory)
  get_property(ours TARGET gprof_flags PROPERTY _compile_flags)
  separate_arguments(ours)
  get_property(sources TARGET ${target} PROPERTY SOURCES)
  list(FILTER sources EXCLUDE REGEX "[<>]")
  foreach(source IN LISTS sources)
    get_filename_component(source "${source}" ABSOLUTE BASE_DIR "${directory}")
    get_property(flags SOURCE "${source}" TARGET_DIRECTORY ${target} PROPERTY COMPILE_FLAGS)
    get_property(options SOURCE "${source}" TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS)
    if("${flags};${options}" MATCHES "-O|-fomit-frame-pointer|-finline|-foptimize-sibling-calls")
      set_property(SOURCE "${source}" TARGET_DIRECTORY ${target}
        APPEND PROPERTY COMPILE_OPTIONS ${ours})
    endif()
  endforeach()
endfunction()

function(_gprof_link target directory)
  get_property(gcc_flags TARGET gprof_flags PROPERTY _gcc_link_flags)
  set(is_gcc "$<OR:$<LINK_LANG_AND_ID:C,GNU>,$<LINK_LANG_AND_ID:CXX,GNU>>")
  set_property(TARGET ${target} APPEND PROPERTY LINK_OPTIONS "$<${is_gcc}:${gcc_flags}>")
  _gprof_keep_functions_apart(${target} "${directory}")
  _gprof_add_runtime(${target} "${directory}")
endfunction()

# Only a linker that folds functions takes the flag. Libraries come last in a link.
function(_gprof_keep_functions_apart target directory)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
  get_property(type TARGET ${target} PROPERTY TYPE)
  string(REGEX MATCH "^EXE|^SHARED|^MODULE" type "${type}")
  set(all "")
  foreach(name LINK_FLAGS LINK_FLAGS_${configuration} LINK_OPTIONS LINK_LIBRARIES)
    get_property(flags TARGET ${target} PROPERTY ${name})
    string(APPEND all "${flags}")
  endforeach()
  foreach(kind C CXX ${type}_LINKER)
    foreach(name CMAKE_${kind}_FLAGS CMAKE_${kind}_FLAGS_${configuration})
      get_directory_property(flags DIRECTORY "${directory}" DEFINITION ${name})
      string(APPEND all "${flags}")
    endforeach()
  endforeach()
  if(all MATCHES "--icf")
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES -Wl,--icf=none)
  endif()
endfunction()

function(_gprof_add_runtime target directory)
  set(source "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gprof_runtime.c")
  get_property(flags TARGET gprof_flags PROPERTY _runtime_flags)
  get_directory_property(has_c DIRECTORY "${directory}" DEFINITION CMAKE_C_COMPILER_LOADED)
  set(language CXX)
  if(has_c)
    set(language C)
    string(APPEND flags " -std=gnu99")
  endif()
  separate_arguments(flags)
  _gprof_switch(PROFILE_CLEAN_EXIT TRUE clean_exit)
  set(settings _GNU_SOURCE "GPROF_CLEAN_EXIT=$<BOOL:${clean_exit}>"
    "$<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>:GPROF_IN_LIBRARY=1>")
  set_property(TARGET ${target} APPEND PROPERTY SOURCES "${source}")
  set_source_files_properties("${source}" TARGET_DIRECTORY ${target} PROPERTIES
    LANGUAGE ${language} COMPILE_OPTIONS "${flags}" COMPILE_DEFINITIONS "${settings}"
    SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON SKIP_LINTING ON)
endfunction()

function(_gprof_warn_of_inlining target directory)
  _gprof_switch(PROFILE_NO_INLINE FALSE no_inline)
  get_property(warned GLOBAL PROPERTY _gprof_warned)
  if(no_inline OR warned)
    return()
  endif()
  get_property(ours TARGET gprof_flags PROPERTY _compile_flags)
  get_property(flags TARGET ${target} PROPERTY COMPILE_FLAGS)
  get_property(options TARGET ${target} PROPERTY COMPILE_OPTIONS)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
  string(REGEX REPLACE "\\$<\\$<CONFIG:${CMAKE_BUILD_TYPE}>:([^<>]*)>" "\\1" options "${options}")
  string(REGEX REPLACE "\\$<\\$<COMPILE_LANGUAGE:[CX,]+>:([^<>]*)>" "\\1" options "${options}")
  string(GENEX_STRIP "${options}" options)
  foreach(language C CXX)
    set(name CMAKE_${language}_FLAGS)
    get_directory_property(common DIRECTORY "${directory}" DEFINITION ${name})
    get_directory_property(specific DIRECTORY "${directory}" DEFINITION ${name}_${configuration})
    set(all " ${common} ${specific} ${flags} ${options} ${ours} ")
    if(all MATCHES ".*[ ;](-O[a-z0-9]*)[ ;]" AND CMAKE_MATCH_1 MATCHES "^-O(2|3|fast)$")
      set_property(GLOBAL PROPERTY _gprof_warned TRUE)
      message(WARNING "at ${CMAKE_MATCH_0}, inlining can empty the profile; set "
        "PROFILE_NO_INLINE=1 to keep every call, or PROFILE_OPT_LEVEL=1 to optimize less")
      return()
    endif()
  endforeach()
endfunction()

_gprof_check_machine()
_gprof_define_flags()
# At the very end, every target exists and the project has set all of its own flags.
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
  CALL _gprof_instrument_directory "${CMAKE_SOURCE_DIR}")
