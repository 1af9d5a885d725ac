add_library(heat plate.c rows.c)
target_include_directories(heat PUBLIC .)
